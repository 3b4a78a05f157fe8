colour: red
hooks:
  heavy: {events: "pre-install,pre-upgrade,pre-rollback", weight: "10"}
  light: {events: "pre-install,pre-upgrade", weight: "-5", policy: hook-succeeded}
  tie-b: {events: "pre-install,post-upgrade", weight: "2"}
  tie-a: {events: "pre-install,post-upgrade", weight: "2", policy: "before-hook-creation,hook-succeeded"}
  once: {events: post-install, policy: hook-failed}
  after: {events: "post-install,post-upgrade,post-rollback", policy: before-hook-creation}
  drain: {events: pre-delete}
  sweep: {events: post-delete, policy: hook-succeeded}
  probe: {events: test}
