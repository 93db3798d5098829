defaults: {namespace: frozen-several, timeout: 1m}
policies:
  - {policy: lettered, name: a, notice: mine}
  - {policy: where, targets: configmaps, selector: b}
  - {policy: lettered, name: c, host-notice: 1s}
