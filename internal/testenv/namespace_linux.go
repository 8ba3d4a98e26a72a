package testenv

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

func inNamespace(name string, f func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, homeErr := os.Open("/proc/thread-self/ns/net")
	away, awayErr := os.Open("/var/run/netns/" + name)
	defer func() { err = errors.Join(err, home.Close(), away.Close()) }()
	if err := errors.Join(homeErr, awayErr); err != nil {
		return err
	}
	if err := unix.Setns(int(away.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	defer func() {
		if homeErr := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); homeErr != nil {
			runtime.LockOSThread() // so that the thread ends with this goroutine
			err = errors.Join(err, homeErr)
		}
	}()
	return onOneCore(f)
}

// onOneCore keeps senders on the core of a ring's timer. The kernel drops
// a frame that comes on another core just as the timer hands a block over.
func onOneCore(f func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, first unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	first.Set(core)
	if err := unix.SchedSetaffinity(0, &first); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.SchedSetaffinity(0, &allowed)) }()
	return f()
}

// Sender returns a function that sends whole frames out of an interface. A capture of that interface has a frame once it returns.
func (n *Namespace) Sender(name string) func(frame []byte) {
	n.tb.Helper()
	var socket int
	n.Do(func() error {
		link, err := net.InterfaceByName(name)
		if err != nil {
			return err
		}
		if socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0); err != nil {
			return err
		}
		n.tb.Cleanup(func() { _ = unix.Close(socket) })
		return unix.Bind(socket, &unix.SockaddrLinklayer{Ifindex: link.Index})
	})
	return func(frame []byte) {
		_, _ = unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_ERROR) // forgets that the link was down
		err := onOneCore(func() error {
			_, err := unix.Write(socket, frame)
			return err
		})
		if err != nil && !errors.Is(err, unix.ENOBUFS) { // which is of the far end
			n.tb.Errorf("sending on %s: %v", name, err)
		}
	}
}

// endWithUs spares the machine a server that a test's panic would leave behind.
func endWithUs(c *exec.Cmd) { c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
