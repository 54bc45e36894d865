//! Rules against inventories that the tests supply.

use fastrand::Rng;

use super::*;

const GB: u64 = 1_000_000_000;

fn disk(serial: &str, gigabytes: u64, disk_type: DiskType, transport: Transport) -> DiskInfo {
    DiskInfo {
        name: serial.to_owned(),
        description: format!("[{serial}]"),
        size: gigabytes * GB,
        disk_type,
        transport: Some(transport),
        serial: Some(serial.to_owned()),
        wwn: Some(format!("naa.5000{serial}")),
        models: vec![format!("Model {serial}")],
        slot: Some(format!("pci-0000:00:01.0-{serial}")),
        exclusion: match transport {
            Transport::Usb => Some(Exclusion::Usb),
            Transport::Fc | Transport::Iscsi => Some(Exclusion::San),
            _ => None,
        },
        ..DiskInfo::default()
    }
}

fn server() -> Vec<DiskInfo> {
    vec![
        disk("ssd2", 480, DiskType::Ssd, Transport::Sata),
        disk("ssd1", 480, DiskType::Ssd, Transport::Sata),
        disk("boss", 120, DiskType::Ssd, Transport::Sata),
        disk("nvme", 1920, DiskType::Nvme, Transport::Nvme),
        disk("hdd", 8000, DiskType::Hdd, Transport::Sas),
        disk("stick", 16, DiskType::Ssd, Transport::Usb),
        disk("lun", 20000, DiskType::Hdd, Transport::Fc),
    ]
}

fn rule(text: &str) -> DiskRule {
    if text == "all" { DiskRule::all() } else { text.parse().unwrap() }
}

fn names(disks: Result<Vec<&DiskInfo>, MatchError>) -> String {
    match disks {
        Ok(disks) => disks.iter().map(|disk| disk.name.as_str()).collect::<Vec<_>>().join(" "),
        Err(error) => error.to_string(),
    }
}

fn matches(disks: Vec<DiskInfo>, text: &str) -> String {
    names(Inventory::new(disks).all(&rule(text)))
}

#[test]
fn each_condition_chooses_its_disks() {
    for (text, expected) in [
        ("all", "boss hdd nvme ssd1 ssd2"),
        ("type=ssd", "boss nvme ssd1 ssd2"),
        ("type=nvme", "nvme"),
        ("type=hdd", "hdd"),
        ("transport=sata&size>200G", "ssd1 ssd2"),
        ("size>120G&size<=1.92T", "nvme ssd1 ssd2"),
        ("model=model_SSD*", "ssd1 ssd2"),
        ("path=*:01.0-boss", "boss"),
        ("wwn=0x5000h*", "hdd"),
        ("pick=smallest", "boss"),
        ("pick=largest", "hdd"),
        ("type=ssd&size>=200G&pick=smallest", "ssd1"),
        ("type=ssd&size>=200G&pick=smallest&index=1", "ssd2"),
        ("type=ssd&pick=largest&index=1", "ssd1"),
    ] {
        assert_eq!(matches(server(), text), expected, "{text}");
    }
}

#[test]
fn a_disk_that_is_not_local_must_be_named() {
    assert_eq!(matches(server(), "transport=usb"), "stick");
    assert_eq!(matches(server(), "serial=stick&size<1T"), "stick");
    assert_eq!(matches(server(), "wwn=5000lun"), "lun");
    assert_eq!(matches(server(), "serial=s*"), "ssd1 ssd2");
    assert!(matches(server(), "size>10T").contains("[lun] is on a SAN, so the rule must name"));
}

#[test]
fn a_rule_for_disks_to_keep_leaves_none_out() {
    let inventory = Inventory::new(server());
    assert_eq!(names(inventory.all_to_keep(&rule("size<200G"))), "boss stick");
    assert_eq!(names(inventory.all_to_keep(&rule("pick=smallest"))), "boss");
    assert!(inventory.all_to_keep(&rule("size<1G")).is_err());
}

#[test]
fn a_lone_name_that_is_one_disks_own_still_means_that_disk() {
    assert_eq!(matches(server(), "model=Model stick"), "stick");
    let mut disks = server();
    disks[0].models = vec!["Model *".into()];
    disks[1].models = vec!["AT&T Flash".into()];
    assert_eq!(matches(disks.clone(), "model=Model *"), "ssd2");
    assert_eq!(matches(disks, "model=at&t flash"), "ssd1");
}

#[test]
fn no_match_says_what_each_disk_failed_on() {
    let error = matches(server(), "type=hdd&size<1T");
    assert!(error.contains("[boss] fails type=hdd (it has ssd);"), "{error}");
    assert!(error.contains("[hdd] fails size<1T (it has 8.000T);"), "{error}");
    assert!(error.contains("(it has nvme) and size<1T (it has 1.920T);"), "{error}");
    assert!(matches(server(), "type=nvme&pick=largest&index=1").ends_with("only [nvme]"));
    assert!(matches(Vec::new(), "all").ends_with("disks: none"));
}

#[test]
fn several_matches_are_an_error_where_one_disk_is_wanted() {
    let inventory = Inventory::new(server());
    let Err(MatchError::Ambiguous(error)) = inventory.one(&rule("size=480G")) else { panic!() };
    assert!(error.contains("matches 2 disks") && error.ends_with("[ssd1], [ssd2]"), "{error}");
}

#[test]
fn disks_that_only_their_names_tell_apart_are_not_picked_from() {
    let nameless = |name: &str| DiskInfo { name: name.into(), size: GB, ..DiskInfo::default() };
    let disks = vec![nameless("xvda"), nameless("xvdb")];
    assert!(matches(disks.clone(), "pick=smallest").contains("another disk in each step"));
    assert_eq!(matches(disks, "all"), "xvda xvdb");
}

#[test]
fn two_paths_are_one_disk_which_is_used_through_one_that_works() {
    let first = disk("a", 1000, DiskType::Hdd, Transport::Sas);
    let second = DiskInfo { name: "b".into(), slot: Some("pci-1".into()), ..first.clone() };
    assert_eq!(matches(vec![second.clone(), first.clone()], "all"), "a");
    assert_eq!(matches(vec![second.clone(), first.clone()], "path=pci-1"), "a");
    let failed = DiskInfo { is_offline: true, ..first.clone() };
    assert_eq!(matches(vec![second.clone(), failed], "all"), "b");
    let only_shares_wwn = DiskInfo { serial: Some("b".into()), ..second };
    assert_eq!(matches(vec![only_shares_wwn, first], "all"), "a b");
}

/// A machine with many ties, missing serials and second paths. Each disk's vendor identifies it.
fn random_machine(random: &mut Rng) -> Vec<DiskInfo> {
    let mut paths = Vec::new();
    for number in 0..random.usize(1..9) {
        let gigabytes = random.choice([240, 480, 960]).unwrap();
        let disk_type = *random.choice(DiskType::ALL).unwrap();
        let transport = *random.choice(Transport::ALL).unwrap();
        let mut path =
            disk(&format!("{}-{number}", random.u8(..)), gigabytes, disk_type, transport);
        path.vendor = Some(number.to_string());
        path.serial = path.serial.filter(|_| random.bool());
        path.wwn = path.wwn.filter(|_| random.bool());
        if path.wwn.is_some() && matches!(transport, Transport::Sas | Transport::Fc) {
            paths.push(DiskInfo { slot: Some(format!("second-{number}")), ..path.clone() });
        }
        paths.push(path);
    }
    paths
}

fn random_conditions(random: &mut Rng) -> String {
    let pool = ["type=ssd", "size>=480G", "size<960G", "transport=sas", "model=*1*", "path=pci-*"];
    let mut conditions = vec!["size>1G"];
    conditions.extend(pool.into_iter().filter(|_| random.u8(..4) == 0));
    conditions.join("&")
}

/// The vendors of the disks that `text` stands for, in order.
fn chosen(paths: &[DiskInfo], text: &str) -> Vec<String> {
    let inventory = Inventory::new(paths.to_vec());
    let disks = inventory.all(&rule(text)).unwrap_or_default();
    disks.iter().filter_map(|disk| disk.vendor.clone()).collect()
}

#[test]
fn neither_the_order_of_probing_nor_the_names_change_a_choice() {
    let mut answered = 0;
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let mut paths = random_machine(random);
        let picks = ["", "&pick=smallest", "&pick=largest", "&pick=smallest&index=1"];
        let text = random_conditions(random) + random.choice(picks).unwrap();
        let expected = chosen(&paths, &text);
        answered += usize::from(!expected.is_empty());
        for _ in 0..4 {
            random.shuffle(&mut paths);
            for (position, path) in paths.iter_mut().enumerate() {
                path.name = format!("sd{position}");
                path.description = path.name.clone();
            }
            assert_eq!(chosen(&paths, &text), expected, "seed {seed}: {text}");
        }
    }
    assert!(answered > 200, "{answered}");
}

#[test]
fn the_indexes_go_through_every_match_once_in_order_of_size() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let paths = random_machine(random);
        let conditions = random_conditions(random);
        let path_of = |vendor: &String| {
            paths.iter().find(|path| path.vendor.as_ref() == Some(vendor)).unwrap()
        };
        let mut picked = Vec::new();
        for index in 0..=paths.len() {
            picked.extend(chosen(&paths, &format!("{conditions}&pick=smallest&index={index}")));
        }
        assert!(picked.is_sorted_by_key(|vendor| path_of(vendor).size), "seed {seed}");
        assert!(picked.iter().all(|vendor| path_of(vendor).exclusion.is_none()), "seed {seed}");

        let mut all = chosen(&paths, &conditions);
        all.sort();
        all.dedup();
        picked.sort();
        assert_eq!(picked, all, "seed {seed}");
    }
}

#[test]
fn no_text_makes_the_parser_panic() {
    let pieces = ["size", "model", "pick", "=", "<", ">=", "&", "\"", " ", "*", "é", "1", ".", "G"];
    let random = &mut Rng::with_seed(1);
    let inventory = Inventory::new(server());
    let mut answered = 0;
    for _ in 0..20_000 {
        let start = random.choice(["", "model=", "size>"]).unwrap();
        let rest: String = (0..random.usize(..7)).map(|_| random.choice(pieces).unwrap()).collect();
        if let Ok(DiskName::Rule(rule)) = format!("{start}{rest}").parse() {
            answered += usize::from(inventory.all(&rule).is_ok());
        }
    }
    assert!(answered > 0);
}
