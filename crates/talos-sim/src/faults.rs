//! The failures that a test can inject.

use tonic::Status;

/// What goes wrong at random. Each value is the probability, from 0 to 1, for one call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// The connection is cut, before or after the call is carried out.
    pub cut: f64,
    /// The node restarts, before or after the call is carried out.
    pub restart: f64,
}

/// A failure that a test has arranged for the next call of one method on one node.
pub struct ScriptedFault {
    pub node: usize,
    /// Without its service, such as `Bootstrap`.
    pub method: String,
    pub effect: FaultEffect,
}

pub enum FaultEffect {
    /// The call is carried out, and the connection is cut before the reply.
    LoseReply,
    /// The call is not carried out, and fails with this status.
    Fail(Status),
}
