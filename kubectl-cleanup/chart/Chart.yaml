apiVersion: v2
name: kubectl-cleanup
description: Runs a file of cleanup policies in a cluster, all the time or on a schedule
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.25.0-0"
