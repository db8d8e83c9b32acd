package cmdline

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// These also count at the end of a longer word, as in PGPASSWORD.
	secretEndings = []string{
		"password", "passwd", "passphrase", "secret", "token", "credential", "credentials", "pwd",
		"apikey", "accesskey", "secretkey", "privatekey", "authkey", "masterkey",
		"requirepass", "storepass", "keypass", "sshpass", "masterauth",
	}
	// These count only as whole words, because of bypass and monkey.
	secretWords = []string{
		"pass", "passin", "passout", "pw", "key", "auth", "authorization", "bearer", "cookie", "setcookie",
		"creds", "sig", "signature", "jwt", "psk", "dsn", "passwords", "secrets",
	}
	// These say nothing of their own at the end of a name, as in SECRET_KEY_BASE.
	fillers = []string{"value", "string", "data", "base", "hash", "hex", "b"}
	// A name that starts with one of these is a switch, and takes no value.
	switches     = []string{"no", "ask", "skip", "use", "enable", "disable", "prompt"}
	harmlessKeys = []string{"public", "sort", "partition", "primary", "foreign", "routing", "cache", "label"}
)

// isSecret goes by a name's last word, so that --password-file and --max-tokens are not secrets.
func isSecret(name string) bool {
	words := splitName(name)
	for len(words) > 0 && slices.Contains(fillers, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 || name == "PWD" || name == "OLDPWD" {
		return false
	}
	last := words[len(words)-1]
	if last == "key" && len(words) > 1 && slices.Contains(harmlessKeys, words[len(words)-2]) {
		return false
	}
	if last == "url" && len(words) > 1 && words[len(words)-2] == "webhook" {
		// Its path is the secret. The daemon's own command line can have one.
		return true
	}
	return slices.Contains(secretWords, last) ||
		slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(last, ending) })
}

func isSwitch(name string) bool {
	words := splitName(name)
	return len(words) > 0 && slices.Contains(switches, words[0])
}

// splitName returns the lowercase words of a name in kebab, snake, dotted or camel case.
func splitName(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if !unicode.IsLetter(r) || (unicode.IsUpper(r) && unicode.IsLower(previous)) {
			spaced.WriteByte(' ')
		}
		if unicode.IsLetter(r) {
			spaced.WriteRune(unicode.ToLower(r))
		}
		previous = r
	}
	return strings.Fields(spaced.String())
}

// passwordOption returns the short option with which a program takes a password, or "".
// The password of an attached option must follow it with no space.
func passwordOption(program string) (option string, attached bool) {
	switch program {
	case "mysql", "mysqldump", "mysqladmin", "mysqlimport", "mysqlcheck", "mysqlpump", "mysqlbinlog", "mysqlsh",
		"mariadb", "mariadb-dump", "mariadb-admin":
		return "-p", true
	case "sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport":
		return "-p", false
	case "redis-cli", "valkey-cli":
		return "-a", false
	}
	return "", false
}
