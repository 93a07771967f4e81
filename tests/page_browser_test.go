package tests

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"commlens/tests/browser"
)

var screenshots = flag.String("screenshots", "", "a `folder` for a picture of each page that is tested")

// tab is a headless browser. A message on its console, or a request for anything
// but the page itself and its server's API, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context

	lock         sync.Mutex
	address, api string
	expected     []string
	complaints   []string
}

func newTab(t *testing.T) *tab {
	t.Helper()
	b := &tab{t: t}
	ctx, stop, err := browser.Start(5*time.Minute, b.notice)
	if errors.Is(err, browser.ErrMissing) {
		missing(t, "%v", err)
	}
	check(t, err)
	b.ctx = ctx
	t.Cleanup(func() {
		stop()
		b.lock.Lock()
		defer b.lock.Unlock()
		for _, complaint := range b.complaints {
			t.Error(complaint)
		}
	})
	return b
}

func (b *tab) notice(event any) {
	b.lock.Lock()
	defer b.lock.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		// The icons of the browser's own controls are data: URLs.
		if url := e.Request.URL; url != b.address && (b.api == "" || !strings.HasPrefix(url, b.api) && !strings.HasPrefix(url, "data:")) {
			b.complaints = append(b.complaints, "the page asked for "+e.Request.URL)
		}
	case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled, *log.EventEntryAdded:
		text, _ := json.Marshal(event)
		if entry, ok := e.(*log.EventEntryAdded); ok && slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(entry.Entry.Text, part) }) {
			return
		}
		b.complaints = append(b.complaints, fmt.Sprintf("on the console of %s: %.1000s", b.address, text))
	}
}

// expect lets the browser log failures that hold one of some texts.
func (b *tab) expect(texts ...string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.expected = texts
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *tab) open(path string) {
	b.t.Helper()
	address := (&url.URL{Scheme: "file", Path: path}).String()
	b.lock.Lock()
	b.address = address
	b.lock.Unlock()
	b.do(chromedp.Navigate(address))
	b.js("await painted()")
	b.photograph(strings.TrimSuffix(filepath.Base(path), ".html"))
}

func (b *tab) photograph(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		check(b.t, err)
		check(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o666))
	}
}

// js runs statements in the page, and gives what they return as text.
func (b *tab) js(layout string, arguments ...any) string {
	b.t.Helper()
	text, err := browser.Run(b.ctx, fmt.Sprintf(layout, arguments...))
	if err != nil {
		b.t.Fatalf("%s: %v", fmt.Sprintf(layout, arguments...), err)
	}
	return text
}

// shows checks that the elements that a selector finds hold each part, with all
// white space taken as one blank.
func (b *tab) shows(selector string, parts ...string) {
	b.t.Helper()
	text := strings.Join(strings.Fields(b.js("return $$(%q).map((e) => e.innerText).join(' ')", selector)), " ")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.t.Errorf("%s lacks %q:\n%.2000s", selector, part, text)
		}
	}
}

// press gives an element the focus, and types.
func (b *tab) press(selector, keys string) {
	b.t.Helper()
	b.js("$(%q).focus()", selector)
	b.do(chromedp.KeyEvent(keys))
	b.js("await painted()")
}

// exercise uses every control once, and points at and zooms every plot, which
// must have drawn something.
func (b *tab) exercise() {
	b.t.Helper()
	blank := b.js(`
		for (const e of $$("th button, input[type=checkbox], .unfold, summary")) e.click();
		for (const e of $$("tbody tr.opens:first-child")) e.click();
		const blank = [];
		for (const last of [true, false]) {
			for (const e of $$("main > section select")) {
				e.selectedIndex = last ? e.length - 1 : 0;
				e.dispatchEvent(new Event("change"));
			}
			$("#theme").click();
			await painted();
			for (const canvas of $$("canvas")) {
				for (const key of ["ArrowRight", "ArrowDown", "+", "ArrowLeft", "ArrowUp", "-", "0", "Escape"]) canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
				const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
				copy.drawImage(canvas, 0, 0);
				const inside = copy.getImageData(120, 9, canvas.width - 140, canvas.height - 49).data;
				if (new Set(new Uint32Array(inside.buffer)).size < 2 && !inside[3]) blank.push(canvas.ariaLabel);
			}
		}
		return [...blank, ...(document.body.innerText.match(/.*\b(NaN|undefined|Infinity|\[object).*/) ?? [])]`)
	if blank != "" {
		b.t.Errorf("blank or broken on %s: %s", b.address, blank)
	}
}
