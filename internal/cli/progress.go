package cli

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/qoescope/qoescope/internal/learn"
)

// A lateBar appears only once there is a wait to see. A nil one shows nothing.
type lateBar struct {
	began time.Time
	start func() *progressbar.ProgressBar
	bar   *progressbar.ProgressBar
}

// newBar returns nil unless standard error is a terminal.
func newBar(doing string, total int64, options ...progressbar.Option) *lateBar {
	if !isTerminal(os.Stderr) {
		return nil
	}
	return &lateBar{began: time.Now(), start: func() *progressbar.ProgressBar {
		return progressbar.NewOptions64(total, append(options, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(doing), progressbar.OptionSetWidth(24),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))...)
	}}
}

func (b *lateBar) set(done int64) {
	const noticeable = 200 * time.Millisecond
	if b == nil || time.Since(b.began) < noticeable {
		return
	}
	if b.bar == nil {
		b.bar = b.start()
	}
	_ = b.bar.Set64(done) // it fails only past the total, as when a file has grown
}

func (b *lateBar) clear() {
	if b != nil && b.bar != nil {
		_ = b.bar.Clear() // the terminal may be gone
	}
}

// withProgress shows how far some learning has come.
func withProgress[T any](doing string, work func(learn.Progress) (T, error)) (T, error) {
	const steps = 1000
	var mutex sync.Mutex
	bar, done := newBar(doing, steps), 0.0
	defer bar.clear()
	return work(func(share float64) {
		mutex.Lock()
		defer mutex.Unlock()
		done += share
		bar.set(int64(min(done*steps, steps-1)))
	})
}
