// Package browser starts a headless Chromium that can resolve no name.
package browser

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/chromedp/chromedp"
)

// ErrMissing is returned where no browser is installed.
var ErrMissing = errors.New("chromium is not on the PATH")

// Start returns the context of a tab, which ends with stop, or after a lifetime.
func Start(lifetime time.Duration, listener func(event any)) (tab context.Context, stop func(), err error) {
	var path string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if found, err := exec.LookPath(name); err == nil {
			path = found
		}
	}
	if path == "" {
		return nil, nil, ErrMissing
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.StartTimeout(time.Minute))
	ctx, expire := context.WithTimeout(context.Background(), lifetime)
	ctx, end := chromedp.NewExecAllocator(ctx, options...)
	tab, _ = chromedp.NewContext(ctx, chromedp.WithListener(listener))
	stop = func() {
		end()
		expire()
	}
	if err := chromedp.Do(tab, chromedp.EmulateViewport(1280, 900)); err != nil {
		stop()
		return nil, nil, err
	}
	return tab, stop, nil
}

// Run runs statements in the page, and gives what they return as text. They can
// use $ and $$ for selectors, and await painted().
func Run(tab context.Context, statements string) (string, error) {
	const helpers = `const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)],
		painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));`
	return chromedp.Run(tab, chromedp.Evaluate[string]("(async () => {"+helpers+statements+"})().then(String)", chromedp.EvalAwaitPromise))
}
