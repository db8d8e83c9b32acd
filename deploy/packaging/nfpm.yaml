# `make dist` sets ARCH, VERSION and TREE, the directory that install.sh filled.
name: oomwhy
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: The oomwhy authors
license: Apache-2.0 AND (MIT OR GPL-2.0-only) AND GPL-2.0-only AND MIT AND BSD-2-Clause AND BSD-3-Clause AND MPL-2.0
description: |
  says who was OOM-killed on a Linux node, and why
  A daemon that records each out-of-memory kill with its cause, exports
  Prometheus metrics and streams events as JSON.
contents:
  - {src: "${TREE}/bin/oomwhy", dst: /usr/bin/oomwhy, expand: true}
  - {src: "${TREE}/bin/oomwhy-unwinder", dst: /usr/bin/oomwhy-unwinder, expand: true}
  - {src: "${TREE}/lib/", dst: /usr/lib, expand: true}
  - {src: "${TREE}/share/", dst: /usr/share, expand: true}
  - {src: deploy/systemd/oomwhy.default, dst: /etc/default/oomwhy, type: config|noreplace, file_info: {mode: 0600}}
  - {dst: /usr/share/oomwhy, type: dir}
  - {dst: /usr/share/doc/oomwhy, type: dir}
  - {dst: /usr/share/doc/oomwhy/bpf, type: dir}
  - {src: LICENSE, dst: /usr/share/doc/oomwhy/copyright, packager: deb, file_info: {mode: 0644}}
rpm:
  buildhost: localhost
overrides:
  deb:
    scripts:
      postinstall: deploy/packaging/deb/postinst
      preremove: deploy/packaging/deb/prerm
      postremove: deploy/packaging/deb/postrm
  rpm:
    scripts:
      postinstall: deploy/packaging/rpm/post
      preremove: deploy/packaging/rpm/preun
