# dist.sh appends the contents.
name: sluice
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: science
priority: optional
maintainer: ${MAINTAINER}
description: |-
  workflow engine for HPC clusters
  Sluice runs graphs of jobs on Slurm, PBS or the local machine. This package
  has the sluice command, and the system service that keeps each user's engine
  running on a login node.
scripts:
  postinstall: deploy/package/postinstall.sh
  preremove: deploy/package/preremove.sh
  postremove: deploy/package/postremove.sh
rpm:
  buildhost: localhost
contents:
