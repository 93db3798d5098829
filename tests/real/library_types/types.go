package main

import corev1 "k8s.io/api/core/v1"

type (
	Service = corev1.Service
	Pod     = corev1.Pod
)
