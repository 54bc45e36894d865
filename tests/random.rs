//! Generated inputs that a seed reproduces.

use fastrand::Rng;

/// The seed in `TINPLATE_TEST_SEED`, with which a developer replays a failure or tries new inputs.
pub fn chosen_seed() -> Option<u64> {
    let seed = std::env::var("TINPLATE_TEST_SEED").ok()?;
    Some(seed.parse().expect("TINPLATE_TEST_SEED must be a number"))
}

/// One of `choices`. Listing a choice twice makes it twice as likely.
pub fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// True once in `count` calls, on average.
pub fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}
