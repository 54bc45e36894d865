//! A Debian disk image that can join a Kubernetes cluster.
