//! systemd's `bootctl`.
