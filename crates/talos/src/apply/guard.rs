//! Keeping a config, with its secrets, from going to the wrong machine.

use tinplate_action::MacAddress;
use tinplate_action::retry::{AttemptError, bail_permanent, bail_transient};

use crate::api::NodeClient;
use crate::pki;

/// What a node must satisfy before it is sent a config.
pub struct Guard {
    /// It must have one of these.
    pub mac_addresses: Option<Vec<MacAddress>>,
    /// In maintenance, its certificate must have one of these.
    pub fingerprints: Option<Vec<String>>,
    /// It must not be in maintenance.
    pub require_mtls: bool,
}

impl Guard {
    /// Fails if `node` is ruled out.
    pub fn check(&self, node: &NodeClient) -> Result<(), AttemptError> {
        if let Some(expected) = &self.mac_addresses {
            check_mac_addresses(node, expected)?;
        }
        // A configured node is verified against the cluster's CA instead.
        if node.is_in_maintenance() {
            self.check_in_maintenance(node)?;
        }
        Ok(())
    }

    fn check_in_maintenance(&self, node: &NodeClient) -> Result<(), AttemptError> {
        if self.require_mtls {
            bail_permanent!(
                "{node} is in maintenance, where it cannot be verified, and REQUIRE_MTLS is set; the \
                 config was not sent, so deliver it another way or unset that"
            );
        }
        let fingerprint = pki::fingerprint(&node.certificate)?;
        if let Some(expected) = &self.fingerprints
            && !expected.contains(&fingerprint)
        {
            bail_permanent!(
                "{node} has the fingerprint {fingerprint}, which is not in CERT_FINGERPRINT; the \
                 config was not sent, so read its console again: the key changes with its addresses"
            );
        }
        Ok(())
    }
}

fn check_mac_addresses(node: &NodeClient, expected: &[MacAddress]) -> Result<(), AttemptError> {
    let actual = node.mac_addresses().map_err(|status| node.classify(status))?;
    if actual.is_empty() {
        bail_transient!("{node} does not report its MAC addresses yet");
    }
    if !expected.iter().any(|address| actual.contains(address)) {
        let shown: Vec<String> = actual.iter().map(MacAddress::to_string).collect();
        bail_permanent!(
            "{node} is another machine than EXPECT_MAC names: it has {}; the config was not sent, \
             so check the address",
            shown.join(", ")
        );
    }
    Ok(())
}
