package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"path"
	"regexp"
	"strings"
)

//go:embed web/page.html web/components web/report web/fabric
var web embed.FS

func asset(name string) (string, error) {
	text, err := web.ReadFile(path.Join("web", name))
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err // as a browser does, before it hashes
}

// document returns the page that the folder web/kind makes of some JSON, in which
// "<" must be escaped. Its policy lets a browser run that script alone, and fetch
// only from the sources in reach.
func document(kind, reach string, data []byte) ([]byte, error) {
	l := linker{linked: map[string]bool{}}
	if err := l.add(kind + "/main.js"); err != nil {
		return nil, err
	}
	script := "\nconst modules = {};\n" + l.text.String()
	var style string
	for _, name := range []string{"components/theme.css", "components/components.css", kind + "/" + kind + ".css"} {
		text, err := asset(name)
		if err != nil {
			return nil, err
		}
		style += text
	}
	html, err := asset("page.html")
	policy := fmt.Sprintf("default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; connect-src %s; script-src '%s'; style-src '%s'",
		reach, digest(script), digest(style))
	return []byte(strings.NewReplacer("{{policy}}", policy, "{{style}}", style, "{{script}}", script, "{{data}}",
		string(data)).Replace(html)), err
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// linker joins JavaScript modules into one script, so that no bundler is needed.
// It knows these forms alone, and web/checks/eslint.config.js forbids the others.
type linker struct {
	text   strings.Builder
	linked map[string]bool
}

var (
	importForm = regexp.MustCompile(`(?m)^import (\{[^}]*\}) from "([^"]+)";$`)
	exportForm = regexp.MustCompile(`(?m)^export ((?:function|async function|const|class) (\w+))`)
)

func (l *linker) add(name string) error {
	if l.linked[name] {
		return nil
	}
	l.linked[name] = true
	source, err := asset(name)
	if err != nil {
		return err
	}
	for _, match := range importForm.FindAllStringSubmatch(source, -1) {
		imported := path.Join(path.Dir(name), match[2])
		if err := l.add(imported); err != nil {
			return err
		}
		source = strings.Replace(source, match[0], fmt.Sprintf("const %s = modules[%q];", match[1], imported), 1)
	}
	var exports []string
	for _, match := range exportForm.FindAllStringSubmatch(source, -1) {
		exports = append(exports, match[2])
	}
	fmt.Fprintf(&l.text, "modules[%q] = (() => {\n%sreturn { %s };\n})();\n", name,
		exportForm.ReplaceAllString(source, "$1"), strings.Join(exports, ", "))
	return nil
}
