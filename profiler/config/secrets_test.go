package config

import (
	"slices"
	"strings"
	"testing"
)

// Arguments are parted by |.
func TestMaskSecrets(t *testing.T) {
	for line, want := range map[string]string{
		"--password|X|in":                      "--password|***|in",
		"-passwd|-X|--token|--verbose":         "-passwd|***|--token|--verbose",
		"--api-key=X Y|-n|4":                   "--api-key=***|-n|4",
		"--accessToken|X|--wandbKey=X":         "--accessToken|***|--wandbKey=***",
		"AWS_SECRET_ACCESS_KEY=X|db.pass=X":    "AWS_SECRET_ACCESS_KEY=***|db.pass=***",
		"ada:X@host|--db=pg://ada:X@/Y@h:5/d":  "ada:***@host|--db=pg://ada:***@h:5/d",
		"https://X@host/a|https://h/?token=X":  "https://***@host/a|https://h/?token=***",
		"-c|app --password 'X Y'":              "-c|app --password ***",
		`{"user": "a", "password": "X"}`:       `{"user": "a", "password":***`,
		"-H|Authorization: Bearer X|-u|ada:X":  "-H|Authorization:***|-u|ada:***",
		"Server=a;Pwd=X|-var|password|X":       "Server=a;Pwd=***|-var|password|***",
		"--x=ghp_" + strings.Repeat("a1", 18):  "--x=***",
		"--user=ada:X|--user=ada":              "--user=ada:***|--user=ada",
		"--max-tokens|5|--passes=2|--monkey|a": "",
		"--password-file|f|--no-auth|in.dat":   "",
		"ada@host:/data|ssh://git@host|a:b||@": "",
		"secret.txt|out|hf_water_ccpvdz.inp":   "",
	} {
		if want == "" {
			want = line
		}
		got := MaskSecrets(strings.Split(line, "|"))
		if strings.Join(got, "|") != want || !slices.Equal(MaskSecrets(got), got) {
			t.Errorf("%s: got %q, want %s, also when it is masked again", line, got, want)
		}
	}
}

func FuzzMaskSecrets(f *testing.F) {
	f.Add("a://b:c@d --key 'x'", "x")
	f.Fuzz(func(t *testing.T, other, secret string) {
		if got := MaskSecrets([]string{other, "--password=" + secret}); got[1] != "--password="+Mask {
			t.Errorf("got %q", got)
		}
	})
}
