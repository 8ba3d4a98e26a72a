//go:build cgo && unix

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/qoescope/qoescope/internal/testenv"
)

// viewersZone is half an hour off whole hours, so that a time in it can't be taken for UTC.
const viewersZone = "Asia/Kolkata"

// A browser is a real Chromium. Any error of a page's script, and any breach of its policy, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	needs(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1300, 900))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopWaiting := context.WithTimeout(context.Background(), 4*time.Minute)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b, messages, done := &browser{t, ctx}, chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleError || message.IsException()) && !strings.Contains(message.Text, "the server responded with a status of 4") {
				t.Errorf("the browser reports: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("location + '\\n' + document.body.innerText.slice(0, 1500)"))
			t.Log(text)
		}
		closeTab()
		stopProcess()
		stopWaiting()
		<-done
	})
	if _, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: viewersZone}); err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	if b.t.Helper(); b.t.Failed() {
		b.t.FailNow()
	} else if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func evaluated[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// await holds until an expression is true of a page that has loaded.
func (b *browser) await(expression string) {
	b.t.Helper()
	testenv.Eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+expression+")")) // it fails between two pages
		return holds
	})
}

// sees takes a regular expression of the page's text.
func (b *browser) sees(pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf("new RegExp(%q).test(document.body.innerText)", pattern))
}

// place scrolls to what an XPath finds, and returns its box: left, top, width and height.
func (b *browser) place(path string) [4]float64 {
	b.t.Helper()
	element := fmt.Sprintf("document.evaluate(%q, document, null, XPathResult.FIRST_ORDERED_NODE_TYPE).singleNodeValue", path)
	b.await(element)
	return evaluated[[4]float64](b, "(e => { e.scrollIntoView({block: 'center'}); const r = e.getBoundingClientRect(); return [r.x, r.y, r.width, r.height] })("+element+")")
}

func (b *browser) click(path string) {
	b.t.Helper()
	box := b.place(path)
	b.do(chromedp.MouseClickXY(box[0]+box[2]/2, box[1]+box[3]/2))
}

func (b *browser) write(path, text string) {
	b.t.Helper()
	b.click(path)
	b.do(chromedp.KeyEvent(text))
}

func (b *browser) signIn(address, token string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
	b.write("//input[@name='token']", token+"\r")
	b.sees("Sign out")
}
