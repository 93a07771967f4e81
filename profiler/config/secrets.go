package config

import (
	"slices"
	"strings"
)

// Mask stands in for a secret in a command line.
const Mask = "***"

// MaskSecrets returns a command line without the values that look like secrets. In
// doubt it masks too much. It runs in ranks, which package regexp would enlarge.
func MaskSecrets(command []string) []string {
	masked := make([]string, len(command))
	for i, argument := range command {
		previous := ""
		if i > 0 {
			previous = command[i-1]
		}
		name, _, hasPassword := strings.Cut(argument, ":")
		switch {
		case takesSecret(previous) && !strings.HasPrefix(argument, "--"):
			masked[i] = Mask
		case hasPassword && (previous == "-u" || previous == "--user" || strings.HasPrefix(name, "--user=")):
			masked[i] = name + ":" + Mask
		default:
			masked[i] = maskNamed(maskLogin(argument))
		}
	}
	return masked
}

// takesSecret reports whether the argument after this one is a secret.
func takesSecret(argument string) bool {
	isOption := strings.HasPrefix(argument, "-") && !strings.HasPrefix(argument, "--no-") &&
		strings.TrimFunc(argument, isInName) == ""
	return isOption && isSecretName(argument) || strings.EqualFold(argument, "password")
}

// maskLogin masks the X of user:X@host, and of https://X@host.
func maskLogin(argument string) string {
	end := strings.LastIndexByte(argument, '@')
	if end < 0 {
		return argument
	}
	scheme, login, isURL := strings.Cut(argument[:end], "://")
	if !isURL {
		login = scheme
	}
	start := end - len(login)
	if colon := strings.IndexByte(login, ':'); colon >= 0 {
		return argument[:start+colon+1] + Mask + argument[end:]
	}
	if isURL && strings.HasSuffix(strings.TrimSuffix(scheme, "s"), "http") && !strings.Contains(login, "/") {
		return argument[:start] + Mask + argument[end:]
	}
	return argument
}

// maskNamed masks an argument from its first secret on, since nothing tells where a
// value ends. The name can be anywhere: in a URL's query, in JSON, in a shell's script.
func maskNamed(argument string) string {
	for rest := argument; rest != ""; {
		rest = strings.TrimLeftFunc(rest, func(c rune) bool { return !isInName(c) })
		after := strings.TrimLeftFunc(rest, isInName)
		name := rest[:len(rest)-len(after)]
		if isToken(name) {
			return argument[:len(argument)-len(rest)] + Mask
		}
		value := strings.TrimLeft(after, `"'\ `)
		switch {
		case value == "" || !isSecretName(name):
		case value[0] == '=' || value[0] == ':':
			return argument[:len(argument)-len(value)+1] + Mask
		case after[0] == ' ' && (name[0] == '-' || strings.EqualFold(name, "bearer")):
			return argument[:len(argument)-len(after)+1] + Mask
		}
		rest = after
	}
	return argument
}

func isInName(c rune) bool { return isAlphanumeric(c) || c == '-' || c == '_' || c == '.' }

func isAlphanumeric(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
}

// isSecretName knows --api-key, apiKey and DB_PASSWORD, but not --keyframes,
// --max-tokens or --password-file.
func isSecretName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return c < 'a' || c > 'z' })
	if len(words) == 0 {
		return false
	}
	last, whole := words[len(words)-1], strings.Join(words, "")
	if slices.Contains([]string{"file", "path", "dir"}, last) || whole == "sortkey" {
		return false
	}
	return slices.Contains([]string{"key", "pass", "pw", "pwd", "auth", "creds", "cookie", "bearer", "jwt"}, last) ||
		strings.HasSuffix(last, "token") || strings.HasSuffix(name, "Key") || strings.HasSuffix(name, "Pass") ||
		slices.ContainsFunc([]string{
			"password", "passwd", "passphrase", "passcode", "secret", "credential", "authorization",
			"apikey", "accesskey", "privatekey", "authkey", "licensekey",
		}, func(word string) bool { return strings.Contains(whole, word) })
}

// isToken knows the access tokens of some services by their prefixes.
func isToken(word string) bool {
	const shortest = 16
	return slices.ContainsFunc([]string{"ghp_", "gho_", "github_pat_", "glpat-", "hf_", "sk-", "AKIA", "eyJ"},
		func(prefix string) bool {
			rest, ok := strings.CutPrefix(word, prefix)
			return ok && len(rest)-len(strings.TrimLeftFunc(rest, isAlphanumeric)) >= shortest
		})
}
