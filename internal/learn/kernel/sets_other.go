//go:build !amd64

package kernel

func runnable() []set { return []set{portable} }
