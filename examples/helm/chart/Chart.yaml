apiVersion: v2
name: page
description: One web page
version: 0.1.0
