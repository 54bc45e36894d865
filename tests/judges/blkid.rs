//! What a device holds, against `blkid -p`.
