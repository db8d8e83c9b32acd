package chart

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const dir = "../../deploy/helm/oomwhy"

// render returns each object as one line of JSON with sorted keys, by KIND/NAME.
func render(t *testing.T, values string, flags ...string) map[string]string {
	t.Helper()
	objects := map[string]string{}
	for _, document := range Documents(t, dir, values, flags...) {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
		}
		line, err := yaml.YAMLToJSONStrict([]byte(document))
		if err == nil {
			err = yaml.Unmarshal(line, &object)
		}
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		objects[object.Kind+"/"+object.Metadata.Name] = string(line)
	}
	return objects
}

const daemon, unpin, wait = "DaemonSet/oomwhy", "DaemonSet/oomwhy-unpin", "Job/oomwhy-unpin"

// parts is pieces of JSON by the object that they are sought in. With no pieces, the object itself is sought.
type parts map[string][]string

func TestValues(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	placed := []string{`"imagePullSecrets":[{"name":"pull"}]`, `"nodeSelector":{"gpu":"true","kubernetes.io/os":"linux"}`,
		`"tolerations":[{"key":"spot","operator":"Exists"}]`, `"operator":"In","values":["arm64"]`, `"hostNetwork":true`}
	for _, c := range []struct {
		name, values string
		has, lacks   parts
	}{
		{"the defaults", "",
			parts{daemon: {`"image":"oomwhy:latest","imagePullPolicy":"IfNotPresent"`, `"SYS_PTRACE"`, `"namespace":"ops"`},
				"ResourceQuota/oomwhy": {`["system-node-critical"]`}, "Role/oomwhy": {`"resourceNames":["privileged"]`}, unpin: nil, wait: {"=ops/oomwhy-unpin"}},
			parts{daemon: {"SYS_ADMIN", "privileged", "hostNetwork", "hostPID", "unwinder", "webhook", "otlp.", "annotations"},
				"PodMonitor/oomwhy": nil, "PrometheusRule/oomwhy": nil, "ConfigMap/oomwhy": nil, "Secret/oomwhy-webhook-url": nil}},
		{"latest in a registry is pulled again by each upgrade", `image: {repository: "registry.test:5000/oomwhy"}`,
			parts{daemon: {`"imagePullPolicy":"Always"`, `"oomwhy/release-revision":"1"`}}, nil},
		{"another tag is not", `image: {repository: registry.test/oomwhy, tag: "1.0"}`,
			parts{daemon: {`"image":"registry.test/oomwhy:1.0","imagePullPolicy":"IfNotPresent"`}}, parts{daemon: {"revision"}}},
		{"nor is a digest", "image: {repository: registry.test/oomwhy, digest: '" + digest + "'}",
			parts{daemon: {`/oomwhy@` + digest + `","imagePullPolicy":"IfNotPresent"`}, unpin: {digest}, wait: {digest}}, parts{daemon: {"revision"}}},
		{"every pod is placed alike", `{imagePullSecrets: [{name: pull}], nodeSelector: {gpu: true}, tolerations: [{key: spot, operator: Exists}],
  image: {architectures: [arm64]}, hostNetwork: true}`, parts{daemon: placed, unpin: placed, wait: placed}, nil},
		{"the platforms' settings", "{sysAdmin: true, rootMountPropagation: None}",
			parts{daemon: {`"SYS_ADMIN"`, `"mountPropagation":"None"`}}, parts{unpin: {"SYS_ADMIN"}}},
		{"the unwinder has its privileges to itself", "profile: {unwinder: true}",
			parts{daemon: {`"hostPID":true`, `"command":["/oomwhy-unwinder"]`, `"kubectl.kubernetes.io/default-container":"oomwhy"`,
				`"add":["BPF","DAC_READ_SEARCH","PERFMON","SYS_RESOURCE","SYSLOG","SYS_PTRACE"]`}}, parts{unpin: {"hostPID"}}},
		{"privileged", "privileged: true", parts{daemon: {`"privileged":true`}}, parts{daemon: {"allowPrivilegeEscalation"}}},
		{"what is turned off takes its rights with it", `{profile: {enabled: false}, kubernetes: {requests: false, events: false},
  securityContextConstraints: "", priorityClassName: high, unpin: {enabled: false}}`,
			parts{daemon: {`"--profile=false"`, `"priorityClassName":"high"`}},
			parts{daemon: {"SYS_PTRACE", "--kubernetes."}, "ClusterRole/oomwhy": {"pods", "events"},
				"Role/oomwhy": nil, "ResourceQuota/oomwhy": nil, unpin: nil, wait: nil, "Role/oomwhy-unpin": nil}},
		{"outputs from Secrets", `{webhook: {secret: {name: chat, key: hook}, format: slack}, otlp: {endpoint: "http://$(NODE_IP):4318", headersSecret: {name: otel}}}`,
			parts{daemon: {`"--webhook.url-file=/etc/oomwhy/webhook/url","--webhook.format=slack","--otlp.endpoint=http://$(NODE_IP):4318"`,
				`"mountPath":"/etc/oomwhy/webhook"`, `{"defaultMode":256,"items":[{"key":"hook","path":"url"}],"secretName":"chat"}`,
				`"OTEL_EXPORTER_OTLP_HEADERS","valueFrom":{"secretKeyRef":{"key":"headers","name":"otel"}}`}},
			parts{"Secret/oomwhy-webhook-url": nil}},
		{"a private authority", "caConfigMap: {name: trust, key: bundle.pem}",
			parts{daemon: {`"SSL_CERT_FILE","value":"/etc/oomwhy/ca/ca.crt"`, `"mountPath":"/etc/oomwhy/ca"`, `[{"key":"bundle.pem","path":"ca.crt"}],"name":"trust"`}}, nil},
		{"a pasted URL goes only into a Secret", `webhook: {url: " https://chat.test/T0KEN\n"}`,
			parts{daemon: {`"secretName":"oomwhy-webhook-url"`, "checksum/webhook-url"},
				"Secret/oomwhy-webhook-url": {`"url":"` + base64.StdEncoding.EncodeToString([]byte("https://chat.test/T0KEN")) + `"`}},
			parts{daemon: {"T0KEN"}}},
		{"labels stay text and cannot break the selector", `{podLabels: {app.kubernetes.io/name: other, cost: 12345678},
  monitoring: {podMonitor: true, rules: true, dashboard: true, labels: {release: 7}}}`,
			parts{daemon: {`"labels":{"app.kubernetes.io/name":"oomwhy","cost":"12345678"}`},
				"PodMonitor/oomwhy": {`"release":"7"`}, "PrometheusRule/oomwhy": {`"release":"7"`}, "ConfigMap/oomwhy": {`"grafana_dashboard":"1"`}}, nil},
		{"extras", `{port: 19733, maxUnavailable: 2, extraArgs: ["--cmdline=off"], extraEnv: [{name: HTTPS_PROXY, value: p}],
  extraVolumes: [{name: web, configMap: {name: web}}], extraVolumeMounts: [{name: web, mountPath: /web}]}`,
			parts{daemon: {`=:19733"`, `"containerPort":19733`, `"maxUnavailable":2}`, `"--cmdline=off"]`, "HTTPS_PROXY", `"configMap"`, `"/web"`}}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			objects := render(t, c.values)
			for name, pieces := range c.has {
				if objects[name] == "" || slices.ContainsFunc(pieces, func(piece string) bool { return !strings.Contains(objects[name], piece) }) {
					t.Errorf("want %s with each of %s, got %s", name, pieces, objects[name])
				}
			}
			for name, pieces := range c.lacks {
				if (objects[name] == "") != (pieces == nil) || slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(objects[name], piece) }) {
					t.Errorf("want %s without %s, or not at all, got %s", name, pieces, objects[name])
				}
			}
		})
	}
}

func TestMistakesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"sysadmin: true":                       "sysadmin",
		`sysAdmin: "false"`:                    "sysAdmin",
		"monitoring: {podmonitor: true}":       "podmonitor",
		"image: {tag: 1.10}":                   "want string",
		"image: {repository: r.test/oomwhy:1}": "repository",
		"image: {architectures: [x86_64]}":     "amd64",
		"webhook: {format: teams}":             "slack",
		"webhook: {url: chat.test/T0KEN}":      "starts with https://",
		"otlp: {endpoint: collector:4318}":     "endpoint",
		"otlp: {headersSecret: {name: otel}}":  "set the endpoint",
		"maxUnavailable: 0":                    "maxUnavailable",

		"profile: {enabled: false, unwinder: true}":                     "set both or neither",
		"webhook: {url: https://chat.test/T0KEN, secret: {name: chat}}": "keep one",
	} {
		if out, err := Template(t, dir, values); err == nil || !strings.Contains(out, want) || strings.Contains(out, "T0KEN") {
			t.Errorf("%s: want a refusal with %q and no secret, got %v: %.300s", values, want, err, out)
		}
	}
}

func TestANamespaceOfDigitsStaysText(t *testing.T) {
	for name, object := range render(t, "{monitoring: {podMonitor: true}, webhook: {url: https://chat.test}}", "--namespace=123") {
		if !strings.HasPrefix(name, "ClusterRole/") && !strings.Contains(object, `"namespace":"123"`) {
			t.Errorf("%s: %s", name, object)
		}
	}
}
