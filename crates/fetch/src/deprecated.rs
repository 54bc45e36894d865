//! Names from the first release, kept so that programs which use them still compile.

use tinplate_action::retry::ErrorClass;
use url::Url;

use crate::Client;
// A type alias would lose the unit struct's constructor.
#[deprecated(note = "use `SourceChanged`")]
pub use crate::SourceChanged as Changed;

/// The old name of [`ProbeOutcome`](crate::ProbeOutcome).
#[deprecated(note = "use `ProbeOutcome`")]
pub type Answer = crate::ProbeOutcome;

impl Client {
    /// [`Client::try_read`], with the error and its class as a pair.
    #[deprecated(note = "use `try_read`")]
    pub fn read_once(
        &self,
        url: &Url,
        token: Option<&str>,
    ) -> Result<Vec<u8>, (ErrorClass, anyhow::Error)> {
        self.try_read(url, token).map_err(|failure| (failure.class, failure.error))
    }
}
