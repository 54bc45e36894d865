//! The bridge from this crate's blocking calls to tokio.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};

/// Runs `work` on the runtime that all connections share. Any number of threads may call it.
pub fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    Ok(shared_runtime()?.block_on(work))
}

fn shared_runtime() -> std::io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    // Built outside `get_or_init`, which cannot fail. If two threads race, one runtime is dropped.
    let runtime = Builder::new_current_thread().enable_all().build()?;
    Ok(RUNTIME.get_or_init(|| runtime))
}
