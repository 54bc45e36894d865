//! systemd-boot's default entry, against `bootctl list`.
