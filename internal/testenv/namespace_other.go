//go:build !linux

package testenv

import (
	"errors"
	"os/exec"
)

func inNamespace(string, func() error) error { return errors.ErrUnsupported }

func endWithUs(*exec.Cmd) {}
