package page

import (
	"bytes"
	"net/http"
	"sync"
	"time"
)

var fabricDocument = sync.OnceValues(func() ([]byte, error) { return document("fabric", "'self'", []byte("null")) })

// Fabric serves the fabric's pages at "/". They are one document, whose views are
// addressed by its fragment. It holds no data, and so needs no token.
func Fabric() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := fabricDocument()
		switch {
		case r.URL.Path != "/":
			http.NotFound(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this page can only be read", http.StatusMethodNotAllowed)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			w.Header().Set("Cache-Control", "no-cache")
			w.Header().Set("ETag", `"`+digest(string(text))+`"`)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(text))
		}
	})
}
