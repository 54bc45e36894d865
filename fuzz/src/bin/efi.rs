//! The content of a `Boot####` variable, which is then taken as a loader's path and a `BootOrder`.
#![no_main]

use tinplate_boot::internals::{encode, is_network, is_ours, place};
use tinplate_disk::table::{ESP_TYPE, Partition};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    is_ours(input);
    is_network(input);

    let path: String = String::from_utf8_lossy(input).chars().take(4096).collect();
    let (name, uuid) = (String::new(), path.clone());
    let partition = Partition { number: 1, range: 512..1024, name, type_guid: ESP_TYPE, uuid };
    let entry = encode(&partition, 512, &path);
    assert!(is_ours(&entry) && !is_network(&entry));

    let order: Vec<_> = input.iter().copied().map(u16::from).collect();
    let provisions = |number: u16| number.is_multiple_of(2);
    let placed = place(&order, 1, provisions);
    assert_eq!(place(&placed, 1, provisions), placed);
    let others = |order: &[u16]| Vec::from_iter(order.iter().copied().filter(|it| *it != 1));
    assert_eq!(others(&placed), others(&order));
    let ours = placed.iter().position(|it| *it == 1).unwrap();
    assert!(!placed[ours..].iter().copied().any(provisions));
});
