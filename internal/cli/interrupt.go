package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/whole"
)

// interrupts leaves out a hang-up that nohup, or serve, ignores.
func interrupts() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// untilInterrupted returns a context that the first interrupt ends. A second ends the process.
func untilInterrupted(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), interrupts()...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// unfinished is the process's, as signals are.
var unfinished struct {
	sync.Mutex
	files []*whole.File
}

// createRemovable starts a file that an interrupt removes as it ends the process, until done is called.
// The work may be stuck reading a pipe, so an interrupt can't wait for it.
func createRemovable(path string, isPrivate bool) (file *whole.File, done func(), err error) {
	unfinished.Lock()
	defer unfinished.Unlock()
	received := make(chan os.Signal, 1)
	signal.Notify(received, interrupts()...)
	go func() {
		if number, ok := (<-received).(syscall.Signal); ok {
			unfinished.Lock()
			for _, file := range unfinished.files {
				file.Abandon()
			}
			os.Exit(128 + int(number))
		}
	}()
	if file, err = whole.Create(path, isPrivate); err == nil {
		unfinished.files = append(unfinished.files, file)
	}
	return file, func() {
		signal.Stop(received)
		close(received)
	}, err
}
