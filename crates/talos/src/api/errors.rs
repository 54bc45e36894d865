//! What a failed call means, and whether to try it again.

use anyhow::anyhow;
use tinplate_action::retry::{AttemptError, bail_transient};
use tonic::{Code, Status};

use super::client::{Mode, NodeClient};
use crate::tls::{is_name_mismatch, is_outside_validity};

impl NodeClient {
    /// The error for a failed call that has no rules of its own.
    pub(crate) fn classify(&self, status: Status) -> AttemptError {
        let advice = match status.code() {
            Code::PermissionDenied => "; the credentials need the role os:admin",
            _ => "",
        };
        let error = anyhow!("{self}: {}{advice}", status.message());
        if let Mode::Unverified(problem) = &self.mode {
            // NTP may yet correct either clock.
            if is_outside_validity(problem) {
                return AttemptError::transient(error);
            }
            // A node takes a moment to put a new address in its certificate.
            if is_name_mismatch(problem) {
                return AttemptError::uncertain(error);
            }
        }
        match status.code() {
            _ if is_connection_failure(&status) => AttemptError::transient(error),
            // Resources appear one by one as the node boots.
            Code::NotFound => AttemptError::transient(error),
            Code::Unknown | Code::Internal | Code::DataLoss => AttemptError::uncertain(error),
            _ => AttemptError::permanent(error),
        }
    }

    /// Has the caller wait for as long as the node has no config.
    pub(crate) fn require_config(&self) -> Result<(), AttemptError> {
        if self.is_in_maintenance() {
            bail_transient!(
                "{self} is in maintenance; it needs a config first, such as from talos-apply"
            );
        }
        Ok(())
    }
}

/// Whether the node's answer never came. It may or may not have carried out the call.
pub fn is_connection_failure(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled)
}

/// `None` for a resource that is absent, unknown to this version, or closed to these credentials.
pub fn optional<T>(result: Result<T, Status>) -> Result<Option<T>, Status> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(status) if matches!(status.code(), Code::NotFound | Code::PermissionDenied) => Ok(None),
        Err(status) => Err(status),
    }
}
