//! Ending an error's message with what to do about it.

use std::fmt::{self, Debug, Display};

/// Ends an error's message with what the operator should do about it.
pub trait Advise<T> {
    /// Appends `advice` after the error's whole chain of causes. The error is kept as it is, and
    /// [`find_cause`] finds its type.
    fn advise(self, advice: impl Display) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Advise<T> for Result<T, E> {
    fn advise(self, advice: impl Display) -> anyhow::Result<T> {
        self.map_err(|error| Advised { error: error.into(), advice: advice.to_string() }.into())
    }
}

/// An error and its advice. anyhow's `context` would print the advice first, so this prints the
/// whole chain itself. It has no `source`, since the chain would then be printed twice.
#[derive(Debug)]
struct Advised {
    error: anyhow::Error,
    advice: String,
}

impl Display for Advised {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}; {}", self.error, self.advice)
    }
}

impl std::error::Error for Advised {}

/// The error or context of type `E` in `error`. It is anyhow's `downcast_ref`, but also sees the
/// errors that were given advice.
pub fn find_cause<E>(error: &anyhow::Error) -> Option<&E>
where
    E: Display + Debug + Send + Sync + 'static,
{
    error.downcast_ref().or_else(|| find_cause(&error.downcast_ref::<Advised>()?.error))
}

#[cfg(test)]
mod tests {
    use std::io::{Error, ErrorKind};

    use anyhow::Context;

    use super::*;

    fn advised_twice() -> anyhow::Error {
        let failure: Result<(), _> = Err(Error::new(ErrorKind::StorageFull, "full"));
        failure
            .context("cannot write")
            .advise("make room")
            .context("DEST")
            .advise("retry")
            .unwrap_err()
    }

    #[test]
    fn advice_follows_the_whole_chain() {
        assert_eq!(format!("{:#}", advised_twice()), "DEST: cannot write: full; make room; retry");
    }

    #[test]
    fn an_error_keeps_its_type_under_advice() {
        let error = advised_twice();
        assert_eq!(find_cause::<Error>(&error).unwrap().kind(), ErrorKind::StorageFull);
        assert!(find_cause::<fmt::Error>(&error).is_none());
    }
}
