apiVersion: v2
name: hooks
version: 1.0.0
description: A hook for every event and delete policy, with weights that tie
