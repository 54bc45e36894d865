//! A connection to one node, and the calls on it.

mod calls;
mod client;
mod errors;
mod grpc;
pub mod messages;
pub mod resources;

pub(crate) use self::calls::MemberSource;
pub use self::client::{Credentials, Mode, NodeClient};
pub(crate) use self::errors::{is_connection_failure, optional};
#[allow(deprecated)]
pub use crate::deprecated::Node;
