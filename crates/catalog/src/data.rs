//! The built-in catalogue, in the form in which the build script hands it to the library.

use serde::{Deserialize, Serialize};
use tinplate_contract::Contract;

/// The contents of the two files in `data/`.
#[derive(Deserialize, Serialize)]
pub struct CatalogData {
    pub ours: Vec<Contract>,
    pub upstream: Vec<UpstreamAction>,
}

/// One of Tinkerbell's own actions, or one build of it.
#[derive(Deserialize, Serialize)]
pub struct UpstreamAction {
    /// If this is not empty, the contract holds only for images whose names contain one of these.
    #[serde(default)]
    pub only_in_images: Vec<String>,
    #[serde(flatten)]
    pub contract: Contract,
}
