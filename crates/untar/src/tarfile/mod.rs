//! Reads the members of a tar, in every dialect that GNU tar and bsdtar write.
//!
//! The tar crate parses the header blocks. Its own iterator is not used, because it drops each pax
//! record that holds a newline, as every ACL and some file capabilities do.

mod blocks;
mod member;
mod pax;
mod reader;
mod sparse;

pub use self::blocks::{BLOCK_LEN, is_tar};
pub use self::member::{Member, MemberKind};
pub use self::pax::PaxRecords;
pub use self::reader::{Next, TarReader};
