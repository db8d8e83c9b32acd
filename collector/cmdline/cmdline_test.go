package cmdline

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

const secret = "hunter2"

// argv turns each ¦ into the NUL that ends an argument.
func argv(line string) string { return strings.ReplaceAll(line+"¦", "¦", "\x00") }

func expectText(t *testing.T, raw, want string) {
	t.Helper()
	if got := Redacted.Text(raw); got != want {
		t.Errorf("%q: got %q, want %q", raw, got, want)
	}
	if again := Redacted.Text(want); again != want {
		t.Errorf("%q is %q when it is masked again", want, again)
	}
}

func linesWithSecrets(t testing.TB) []string {
	file, err := os.ReadFile("testdata/secret-command-lines.tsv")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(file)), "\n")
}

func TestNoSecretShowsWhereverTheLineIsCut(t *testing.T) {
	for _, line := range linesWithSecrets(t) {
		// No other word has a Z, so that any part of a secret is found.
		line = strings.ReplaceAll(line, secret, "ZZZZZZ")
		for _, separator := range []string{"\x00", " "} {
			raw := strings.ReplaceAll(line, "\t", separator) + "\x00"
			for cut := range len(raw) + 1 {
				if got := Redacted.Text(raw[:cut]); strings.Contains(got, "Z") {
					t.Errorf("%q shows its secret: %q", raw[:cut], got)
				}
			}
		}
	}
}

func TestWhatTellsWorkersApartStaysWhole(t *testing.T) {
	for _, line := range []string{
		"python3 app.py --queue thumbs", "java -Xmx1g -jar shop.jar", "gunicorn -w 12 shop:app", "make -j10",
		"/usr/bin/python3.13 -u /usr/local/bin/gunicorn --workers=4 -b 0.0.0.0:80 --preload shop.wsgi:app",
		"python -m celery -A shop worker -Q mail,thumbs -c 4", "python3 manage.py send-mail", "php artisan queue:work --queue=mail",
		"java -server -Xms2g -XX:MaxRAMPercentage=75.0 -XX:+UseG1GC -XX:MaxHeapSize=536870912 com.shop.Main", "java -jar -Xmx1g a.jar",
		"node --max_old_space_size=512 --inspect /app/node_modules/@shop/api/main.js", "node --max-old-space-size 512 server",
		"memcached -m 64", "redis-server /etc/redis.conf --maxmemory 100mb", "postgres -c shared_buffers=1GB", "make -j 4 test",
		"cc1plus -quiet -O2 src/big.cpp", "git gc", "/srv/größe --queue 画像", "shop serve -port 80", "/bin/bash -e /srv/run.sh", "-bash", "sleep 600",
		"tini -- nice -n 5 timeout 10 make -j2", "oomwhy exec --name a -- oomwhy balloon 1G --step 8M --interval 0 --hold 1h",
	} {
		expectText(t, argv(strings.ReplaceAll(line, " ", "¦")), line)
	}
}

func TestKnownTitlesStayWhole(t *testing.T) {
	for _, title := range []string{
		"postgres: bob db [local] idle in transaction", "postgres: 17/main: shop_rw shop 10.0.0.7(51234) CREATE INDEX",
		"postgres: walsender rep ::1(5) streaming 0/3000148", "postgres: checkpointer",
		"/usr/bin/redis-server 127.0.0.1:6379", "redis-rdb-bgsave *:6379 [cluster]", "gunicorn: worker [shop:app]",
		"php-fpm: pool www", "php-fpm: master process (/etc/php/8.4/fpm/php-fpm.conf)", "nginx: worker process is shutting down",
		"[celeryd: celery@web-1:ForkPoolWorker-3]", "puma: cluster worker 0: 12 [shop]", "sidekiq 7.1.0 shop [2 of 5 busy]",
	} {
		expectText(t, title+"  \x00\x00\x00", title)
	}
}

func TestAllElseIsMasked(t *testing.T) {
	for line, want := range map[string]string{
		"ldapsearch¦-w¦12":                                     "ldapsearch -w ***",
		"app¦-p¦123456¦--pin¦1234¦--pin=1234¦-j4":              "app -p *** --pin *** --pin=*** -j***",
		"mysql¦-psecret¦-pse=cret¦-p¦server":                   "mysql -p*** -p*** -p ***",
		"app¦--api-key¦--secret¦worker¦-web.token=a":           "app --api-key *** *** -web.token=***",
		"echo¦secret¦worker":                                   "echo *** ***",
		"echo¦/secret¦secret.py¦c2VjcmV0=¦ABC=":                "echo *** *** *** ***",
		"app¦--queue¦amqp://a:b@c¦--workers=a¦--port¦123456":   "app --queue *** --workers=*** --port ***",
		"app¦--queue¦¦secret":                                  "app --queue *** ***",
		"python3¦-c¦print(1)¦/secret¦-m¦secret":                "python3 -c *** *** -m ***",
		"python3¦app.py¦-m¦secret¦-w¦12":                       "python3 app.py -m *** -w ***",
		"perl¦-ne¦/secret/":                                    "perl -n*** ***",
		"java¦-cp¦a:b¦-Da=b¦-javaagent:a=b¦Main¦Secret¦-Xmx1g": "java -cp *** -Da=*** -javaagent:*** Main *** -X***",
		"java¦@file¦-Xmx1g¦-XX:Pin=1234¦Secret":                "java @*** -Xmx1g -XX:Pin=*** ***",
		"consul¦agent¦-encrypt=a¦-dev":                         "consul agent -encrypt=*** -dev",
		"git¦fetch¦secret":                                     "git fetch ***",
		"docker¦--debug¦login¦secret":                          "docker --debug *** ***",
		"env¦TOKEN=a¦make¦KEY=b¦-j2":                           "env TOKEN=*** make KEY=*** -j2",
		"sudo¦-E¦echo¦secret":                                  "sudo -E *** ***",
		"sudo¦-E¦echo¦--¦secret":                               "sudo -E *** -- ***",
		"TOKEN=a¦secret":                                       "TOKEN=*** ***",
		"https://a:b@c":                                        "***",

		// These are titles, and some have what is left of the old arguments behind them.
		"shop --motto open the server --queue a":             "shop --motto *** *** *** --queue a",
		"postgres: checkpointer¦¦¦¦cret¦KEY=a":               "postgres: checkpointer *** *** ***",
		"nginx: master process nginx -g env KEY=a;":          "nginx: master process *** -g *** ***",
		"[celeryd: a@b:MainProcess] -active- (-b a://b -c4)": "[celeryd: a@b:MainProcess] -active- *** *** -c***",
		"redis-server secret":                                "redis-server ***",
	} {
		expectText(t, argv(line), want)
	}
}

func TestAShellsTextKeepsOnlyItsPrograms(t *testing.T) {
	for text, want := range map[string]string{
		"TOKEN=a ./run --queue b":                     "*** ./run ***",
		"echo a | docker login -u b && exec java -Da": "echo *** | docker *** && exec java ***",
		"cd ${HOME}\n\nmake >a 2>&1 &\nwait":          "cd *** ; make *** & wait",
		`echo 'a; b' "c\"; $d | e" f\;g; ls`:          "echo *** ; ls",
		"echo a \\\n b; >c d":                         "echo *** ; ***",
		"for a in b c; do sleep 1; done":              "for *** ; do sleep *** ; done",
		"cat <<E\na\nE":                               "cat ***",
		`echo "$(echo "; a")"; b`:                     "echo ***",
		`echo $'a\'; b'`:                              "echo ***",
		"echo ${a:-b; c }":                            "echo ***",
		"a=(b\nc)":                                    "***",
		"case $a in\nb | c) ;; esac":                  "***",
		"[[ a && b ]]":                                "***",
		"ls # a; b":                                   "ls ***",
		"curl a?b&c":                                  "curl ***",
		"echo 'a; b":                                  "echo ***",
	} {
		expectText(t, argv("sh¦-c¦"+text), "sh -c "+want)
	}
	expectText(t, argv("/bin/bash¦-euo¦pipefail¦-lc¦ls a¦b¦c.sh"), "/bin/bash -euo pipefail -lc ls *** *** ***")
}

func TestWhatIsLeftOfACutArgumentIsNotTrusted(t *testing.T) {
	expectText(t, "app\x00--queue\x00bob", "app --queue ***")
	expectText(t, "java\x00-Xmx51", "java -X***")
	expectText(t, strings.Repeat(" ", kernelCopy)+"app --queue bob", "app --queue ***")
}

func TestModes(t *testing.T) {
	for mode, want := range map[Mode]string{Full: "app --token=x", Off: "", "mistyped": "app --token=***"} {
		if got := mode.Text(argv("app¦--token=x")); got != want {
			t.Errorf("%s: got %q, want %q", mode, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, line := range linesWithSecrets(f) {
		f.Add(strings.NewReplacer("\t", "\x00", secret, "x").Replace(line))
	}
	f.Add(strings.Repeat("é", 3000))
	f.Add(strings.Repeat("a\xff", 200))
	f.Fuzz(func(t *testing.T, raw string) {
		for _, mode := range []Mode{Redacted, Full} {
			if got := mode.Text(raw); len(got) > maxText || !utf8.ValidString(got) || strings.Contains(got, "\x00") {
				t.Errorf("%s: got %q", mode, got)
			}
		}
		if got := Redacted.Text(raw + "\x00--password=" + secret); !strings.Contains(raw, secret) && strings.Contains(got, secret) {
			t.Errorf("the secret is in %q", got)
		}
	})
}
