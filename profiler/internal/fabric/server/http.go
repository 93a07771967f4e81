package server

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"commlens/profiler/internal/fabric/history"
	"commlens/profiler/internal/fabric/server/api"
)

// The limits of answering. Waiting for the semaphore counts towards a request's time. Scrapes have
// a semaphore of their own, since Prometheus gives up long before a slow answer does.
const (
	maxAnswers = 4
	maxScrapes = 2
	answerTime = 30 * time.Second
)

var routes = map[string]func(*query) (any, error){
	"status":                         (*query).status,
	"topology":                       (*query).topology,
	"network":                        (*query).network,
	"state":                          (*query).state,
	"links":                          (*query).topLinks,
	"links/{link}":                   (*query).link,
	"links/{link}/series":            (*query).linkSeries,
	"route":                          (*query).route,
	"jobs":                           (*query).jobs,
	"jobs/{job}":                     (*query).job,
	"jobs/{job}/series":              (*query).jobSeries,
	"jobs/{job}/ranks/{rank}":        (*query).rank,
	"jobs/{job}/ranks/{rank}/series": (*query).jobSeries,
	"nodes":                          (*query).nodes,
	"nodes/{node}":                   (*query).node,
	"nodes/{node}/series":            (*query).nodeSeries,
	"series":                         (*query).fabricSeries,
	"alerts":                         (*query).alerts,
}

// Handler serves the API and /metrics behind protect, and the pages without it.
func (s *Server) Handler(pages http.Handler, protect func(http.Handler) http.Handler) http.Handler {
	data := http.NewServeMux()
	for path, answer := range routes {
		data.HandleFunc(api.Prefix+path, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, answer) })
	}
	data.HandleFunc("/metrics", s.serveMetrics)
	data.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, notFound("there is no %s; the routes begin with %s, as in %[2]sstatus", r.URL.Path, api.Prefix))
	})
	guarded := ownSiteOnly(protect(data))
	all := http.NewServeMux()
	all.Handle("/api/", guarded)
	all.Handle("/metrics", guarded)
	all.Handle("/", pages)
	return all
}

// ownSiteOnly refuses what a browser sends on behalf of another site's page. The
// browser would hide the answer from that page, but not its size or its time.
func ownSiteOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		// Behind a proxy Host need not be the page's, so the browser's own word comes first.
		site := r.Header.Get("Sec-Fetch-Site")
		own := site == "same-origin" || site == "none"
		if site == "" {
			origin, err := url.Parse(r.Header.Get("Origin"))
			own = r.Header.Get("Origin") == "" || err == nil && strings.EqualFold(origin.Host, r.Host)
		}
		switch {
		case !own:
			fail(w, &requestError{http.StatusForbidden, "this answers only its own pages, not those of another site"})
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			fail(w, &requestError{http.StatusMethodNotAllowed, "this can only be read, with GET"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// requestError is an error of the request's own making.
type requestError struct {
	status  int
	message string
}

func (r *requestError) Error() string { return r.message }

func badRequest(message string, arguments ...any) error {
	return &requestError{http.StatusBadRequest, fmt.Sprintf(message, arguments...)}
}

func notFound(message string, arguments ...any) error {
	return &requestError{http.StatusNotFound, fmt.Sprintf(message, arguments...)}
}

func fail(w http.ResponseWriter, err error) {
	status, message := http.StatusInternalServerError, err.Error()
	if refused, ok := errors.AsType[*requestError](err); ok {
		status = refused.status
	} else if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		status = http.StatusServiceUnavailable
		message = fmt.Sprintf("the answer was not ready in %v; ask for a shorter interval, or again later", answerTime)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	text, _ := json.Marshal(api.Error{Error: message}) // a string always encodes
	writeObject(w, text)
}

// writeObject writes a JSON object with the key "schema" in front.
func writeObject(w io.Writer, object []byte) {
	_, _ = fmt.Fprintf(w, `{"schema":%d,`, api.Schema)
	_, _ = w.Write(object[1:])
	_, _ = io.WriteString(w, "\n")
}

// runQuery runs work on the history, once few enough others are at it.
func (s *Server) runQuery(
	r *http.Request, limiter *semaphore.Weighted, timeout time.Duration, work func(*query) error,
) error {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	if err := limiter.Acquire(ctx, 1); err != nil {
		return err
	}
	defer limiter.Release(1)
	ctx = yieldingContext{ctx, s}
	return s.store.Read(ctx, func(v *history.View) error {
		return work(&query{Server: s, ctx: ctx, view: v, request: r, now: s.clock().UnixMilli()})
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, answer func(*query) (any, error)) {
	var text []byte
	var long stream
	err := s.runQuery(r, s.answers, answerTime, func(q *query) error {
		if err := q.parse(); err != nil {
			return err
		}
		value, err := answer(q)
		long, _ = value.(stream)
		if err == nil && long == nil {
			text, err = json.Marshal(value)
		}
		return err
	})
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	const worthCompressing = 16 << 10
	if long != nil {
		s.send(w, r, true, long)
	} else {
		s.send(w, r, len(text) > worthCompressing, func(out *bufio.Writer) { writeObject(out, text) })
	}
}

// stream writes an answer that is too long to be put together first.
type stream func(*bufio.Writer)

// yieldingWriter yields to a sweep before each write.
type yieldingWriter struct {
	io.Writer
	server *Server
}

func (p yieldingWriter) Write(data []byte) (int, error) {
	p.server.yieldToSweep()
	return p.Writer.Write(data)
}

// send writes a body, compressed if that is wanted and accepted.
func (s *Server) send(w http.ResponseWriter, r *http.Request, compress bool, write stream) {
	var out io.Writer = w
	if compress && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		defer compressor.Close()
		out = compressor
	}
	buffered := bufio.NewWriterSize(yieldingWriter{out, s}, 1<<16)
	write(buffered)
	_ = buffered.Flush() // a client that has gone is no matter
}
