package cmdline

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// argv turns each | into the NUL that ends an argument.
func argv(line string) string { return strings.ReplaceAll(line+"|", "|", "\x00") }

// Every secret here is made of Z, which is nowhere else.
var secrets = map[string]string{
	"app|--password=ZZZ|-v":                           "app --password=*** -v",
	"app|--password=ZZ ZZ|-v":                         "app --password=*** -v",
	"app|--password|ZZ ZZ|-v":                         "app --password *** -v",
	"app|--api-key|-ZZ|--clientSecret=ZZ":             "app --api-key *** --clientSecret=***",
	"java|-Dfoo.secret=ZZZ|-Xmx1g":                    "java -Dfoo.secret=*** -Xmx1g",
	"env|PGPASSWORD=ZZ|SECRET_KEY_BASE=ZZ|app":        "env PGPASSWORD=*** SECRET_KEY_BASE=*** app",
	"app|--env=TOKEN=Z Z|-v":                          "app --env=TOKEN=*** -v",
	"curl|-H|Authorization: Bearer ZZZ|-v":            "curl -H Authorization: *** -v",
	"curl|-H|Authorization:Basic ZZZ|-v":              "curl -H Authorization:*** -v",
	"curl|-H|X-Thing: Bearer ZZZ|-v":                  "curl -H X-Thing: Bearer *** -v",
	"curl|-u|bob:ZZZ|--user=bob:ZZ|-ubob:ZZ":          "curl -u bob:*** --user=bob:*** -ubob:***",
	`curl|-d|{"password": "Z Z", "a": 1}`:             `curl -d {"password": *** "a": 1}`,
	"/usr/bin/mysql|-uroot|-pZZZ|db":                  "/usr/bin/mysql -uroot -p*** db",
	"sshpass|-p|ZZZ|ssh|-p|22":                        "sshpass -p *** ssh -p 22",
	"redis-cli|-a|ZZZ|-p|6379":                        "redis-cli -a *** -p 6379",
	"app|postgres://bob:Z@Z@db:5432/x":                "app postgres://***@db:5432/x",
	"app|amqp://bob:Z/Z@mq/x":                         "app amqp://***@mq/x",
	"oomwhy|run|--webhook.url=https://host/ZZZ|-v":    "oomwhy run --webhook.url=*** -v",
	"oomwhy|run|--webhook.url|https://host/ZZZ|-v":    "oomwhy run --webhook.url *** -v",
	"git|clone|https://ZZZ@host/x":                    "git clone https://***@host/x",
	"app|https://host/x?a=1&access_token=ZZ&b=2":      "app https://host/x?a=1&access_token=***&b=2",
	"app|--dsn=bob:ZZZ@tcp(db)/x":                     "app --dsn=***",
	"app|host=db password=ZZ dbname=x":                "app host=db password=*** dbname=x",
	"app|Server=db;Pwd=Z Z;Database=x":                "app Server=db;Pwd=***;Database=x",
	"sh|-c|TOKEN=ZZ app --password 'Z Z' --queue a":   "sh -c TOKEN=*** app --password *** --queue a",
	"sh|-c|curl -H 'X-Api-Key: ZZ' -u 'bob:Z Z' host": "sh -c curl -H 'X-Api-Key: ***' -u 'bob:*** host",
	"worker: app --token ZZZ --queue a   ||":          "worker: app --token *** --queue a",
}

func TestSecretsAreMaskedWhereverTheLineIsCut(t *testing.T) {
	for line, want := range secrets {
		raw := argv(line)
		if got := Mode("").Text(raw); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
		for cut := range raw {
			if got := Redacted.Text(raw[:cut]); strings.Contains(got, "Z") {
				t.Errorf("%q shows its secret: %q", raw[:cut], got)
			}
		}
	}
}

func TestAddressWithoutScheme(t *testing.T) {
	if got, want := Redacted.Text(argv("app|bob:ZZ@tcp(db:3306)/x")), "app bob:***@tcp(db:3306)/x"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNearMissesAreKept(t *testing.T) {
	for _, line := range []string{
		"app|--keyboard|us|--max-tokens|5|--password-file|/x|-p|8080|-p8080",
		"app|--bypass|a|--monkey=b|--sort-key|c|--token-ttl=5|--author|d",
		"oomwhy|run|--webhook.url-file|/etc/hook|--webhook.format|slack|--base-url|http://host/a",
		"psql|--no-password|db", "mysql|-p|db|-P3306", "mysql|--password|--host|db",
		"docker|run|-u|1000:1000|app:v1@sha256:abc", "env|PWD=/srv|app",
		"app|http://host:8080/a@b?page=2|http://[::1]:80|redis://a:1,b:2", "scp|bob@host:/x|.",
		"java|-Xmx512m|-XX:MaxRAMPercentage=75|-jar|token.jar", "kubectl|get|secret|a",
		"python3|-u|app.py|--queue|thumbs", "app|-url|http://host/", "postgres: bob db [local] idle",
	} {
		if got, want := Redacted.Text(argv(line)), strings.ReplaceAll(line, "|", " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestModes(t *testing.T) {
	for mode, want := range map[Mode]string{Full: "app --token=x", Off: "", "mistyped": "app --token=***"} {
		if got := mode.Text(argv("app|--token=x")); got != want {
			t.Errorf("%s: got %q, want %q", mode, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for line := range secrets {
		f.Add(argv(line))
	}
	f.Add(strings.Repeat("é", 3000))
	f.Add(strings.Repeat("a\xff", 200))
	f.Fuzz(func(t *testing.T, raw string) {
		for _, mode := range []Mode{Redacted, Full} {
			if got := mode.Text(raw); len(got) > maxText || !utf8.ValidString(got) || strings.Contains(got, "\x00") {
				t.Errorf("%s: got %q", mode, got)
			}
		}
		const secret = "hunter2"
		if got := Redacted.Text(raw + "\x00--password=" + secret); !strings.Contains(raw, secret) && strings.Contains(got, secret) {
			t.Errorf("the secret is in %q", got)
		}
	})
}
