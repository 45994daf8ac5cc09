version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, unconvert, copyloopvar, usestdlibvars, nolintlint]
  settings:
    depguard:
      rules:
        # A package imports only from its own layer and lower ones; see docs/architecture.md.
        session:
          files: ["${base-path}/session/**", "!$test"]
          allow: [$gostd]
        below-network-and-storage:
          files:
            - "${base-path}/session/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/internal/wire}
            - {pkg: github.com/reprise/reprise/internal/netio}
            - {pkg: github.com/reprise/reprise/internal/nettest}
            - {pkg: github.com/reprise/reprise/internal/sessiontext}
            - {pkg: github.com/reprise/reprise/certs}
            - {pkg: github.com/reprise/reprise/storage}
        below-codecs:
          files:
            - "${base-path}/{session,certs,storage}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/codecs}
            - {pkg: github.com/reprise/reprise/internal/formats}
            - {pkg: github.com/reprise/reprise/internal/codecutil}
        below-language-and-naming:
          files:
            - "${base-path}/{session,certs,storage,codecs}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext,formats,codecutil}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/internal/lang}
            - {pkg: github.com/reprise/reprise/namer}
        below-analysis:
          files:
            - "${base-path}/{session,certs,storage,codecs,namer}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext,formats,codecutil,lang}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/correlator}
            - {pkg: github.com/reprise/reprise/internal/streams}
        below-proxy-and-redaction:
          files:
            - "${base-path}/{session,certs,storage,codecs,namer,correlator}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext,formats,codecutil,lang,streams}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/proxy}
            - {pkg: github.com/reprise/reprise/internal/redact}
        below-recorder:
          files:
            - "${base-path}/{session,certs,storage,codecs,namer,correlator,proxy}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext,formats,codecutil,lang,streams,redact}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/recorder}
        below-replay:
          files:
            - "${base-path}/{session,certs,storage,codecs,namer,correlator,proxy,recorder}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext,formats,codecutil,lang,streams,redact}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/replay}
        below-mock:
          files:
            - "${base-path}/{session,certs,storage,codecs,namer,correlator,proxy,recorder,replay}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext,formats,codecutil,lang,streams,redact}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/mock}
        below-cmd:
          files:
            - "${base-path}/{session,certs,storage,codecs,namer,correlator,proxy,recorder,replay,mock}/**"
            - "${base-path}/internal/{valueclass,rawurl,zerocopy,prefixscan,memo,printable,suggest,program,atomicfile,shellquote,yamlconf,traffic,testenv,wire,netio,nettest,sessiontext,formats,codecutil,lang,streams,redact}/**"
            - "!$test"
          deny:
            - {pkg: github.com/reprise/reprise/cmd}
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test's server need not check writes to a client that the test itself validates.
      - {path: _test\.go, linters: [errcheck]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
