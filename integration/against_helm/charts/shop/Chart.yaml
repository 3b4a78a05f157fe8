apiVersion: v2
name: shop
version: 1.0.0
appVersion: "2.1"
description: A CRD, a subchart, files, notes, a lookup, and objects that come, go and stay
dependencies:
  - {name: cache, version: 1.0.0, condition: cache.enabled}
