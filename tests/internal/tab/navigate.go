package tab

import (
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
)

// Visit loads an address of a server afresh, and waits for a view with this title.
func (b *Tab) Visit(server, fragment, title string) {
	b.T.Helper()
	b.lock.Lock()
	b.address, b.api = server+"/", server+"/api/v1/"
	b.lock.Unlock()
	b.JS("location.hash = ''")
	b.Do(chromedp.Navigate(server + "/" + fragment))
	b.Arrives(title)
}

// Until waits for an expression to hold.
func (b *Tab) Until(layout string, arguments ...any) {
	b.T.Helper()
	for deadline := time.Now().Add(time.Minute); b.JS("return Boolean("+layout+")", arguments...) != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.T.Fatalf("gave up waiting for %s at %s", fmt.Sprintf(layout, arguments...), b.JS("return location.hash + '\\n' + document.body.innerText"))
		}
	}
}

// Arrives waits until a view with this title is drawn for the present address.
func (b *Tab) Arrives(title string) {
	b.T.Helper()
	b.Until("(await painted(), $('h1')?.textContent.includes(%q) && $('.frame').ariaBusy == 'false')", title)
	b.JS("await painted()")
}

// Follow opens the first link with some text, within what a selector finds.
func (b *Tab) Follow(selector, text, title string) {
	b.T.Helper()
	b.Until("$$(%q).find((a) => a.textContent.includes(%q) && !a.click())", selector+" a", text)
	b.Arrives(title)
}

// Inspect keeps a picture of a view, and tries its controls.
func (b *Tab) Inspect(name string) {
	b.T.Helper()
	b.photograph("fabric-" + name)
	b.Exercise()
}
