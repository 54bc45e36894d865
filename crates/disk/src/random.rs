//! Identifiers for new partitions and filesystems.

use std::hash::{BuildHasher, RandomState};

use uuid::{Builder, Uuid};

/// A random UUID. The standard library keys its hashes by the getrandom system call, whereas
/// `Uuid::new_v4` panics in a static binary that has no /dev/urandom.
pub fn uuid() -> Uuid {
    let hasher = RandomState::new();
    let bits = Uuid::from_u64_pair(hasher.hash_one(0), hasher.hash_one(1));
    Builder::from_random_bytes(bits.into_bytes()).into_uuid()
}
