//! Sprig's functions on lists.

use super::math::whole;
use super::{Function, refuse};
use crate::{ErrorKind, Value, room};

pub const FUNCTIONS: &[Function] = &[
    ("list tuple", "a*", |a| Ok(Value::list(a.to_vec()))),
    ("first mustFirst", "a", |a| Ok(a.list(0)?.first().cloned().unwrap_or(Value::Nil))),
    ("last mustLast", "a", |a| Ok(a.list(0)?.last().cloned().unwrap_or(Value::Nil))),
    ("rest mustRest", "a", |a| Ok(Value::list(a.list(0)?.iter().skip(1).cloned()))),
    ("initial mustInitial", "a", |a| {
        Ok(Value::list(a.list(0)?.iter().rev().skip(1).rev().cloned()))
    }),
    ("reverse mustReverse", "a", |a| Ok(Value::list(a.list(0)?.iter().rev().cloned()))),
    ("append push mustAppend mustPush", "aa", |a| Ok(Value::list([a.list(0)?, &a[1..]].concat()))),
    ("prepend mustPrepend", "aa", |a| Ok(Value::list([&a[1..], a.list(0)?].concat()))),
    ("concat", "a*", |a| {
        Ok(Value::list((0..a.len()).map(|it| a.list(it)).collect::<Result<Vec<_>, _>>()?.concat()))
    }),
    ("compact mustCompact", "a", |a| {
        Ok(Value::list(a.list(0)?.iter().filter(|it| it.is_true()).cloned()))
    }),
    ("has mustHas", "aa", |a| Ok((a[1] != Value::Nil && a.list(1)?.contains(&a[0])).into())),
    ("without mustWithout", "aa*", |a| {
        room(a.list(0)?.len(), a.len())?;
        Ok(Value::list(a.list(0)?.iter().filter(|it| !a[1..].contains(it)).cloned()))
    }),
    ("uniq mustUniq", "a", |a| {
        let items = a.list(0)?;
        room(items.len(), items.len())?;
        let firsts = items.iter().enumerate().filter(|(at, item)| !items[..*at].contains(item));
        Ok(Value::list(firsts.map(|(_, item)| item.clone())))
    }),
    ("chunk mustChunk", "ia", |a| match usize::try_from(a.int(0)) {
        Ok(size @ 1..) => {
            let chunks = a.list(1)?.chunks(size).map(|chunk| Value::list(chunk.to_vec()));
            Ok(Value::List(chunks.collect(), "[]interface {}"))
        }
        Ok(0) => refuse("the size must be 1 or more"),
        Err(_) => {
            Err(ErrorKind::Limit.because("what Sprig makes of a negative size is not imitated"))
        }
    }),
    ("slice mustSlice", "aa*", |a| {
        let items = a.list(0)?;
        let bound = |index: usize, default| a.get(index).map_or(default, |it| whole(it) as usize);
        match (&a[0], items.get(bound(1, 0)..bound(2, items.len()))) {
            _ if items.is_empty() => Ok(Value::Nil),
            (Value::List(_, item), Some(part)) => Ok(Value::List(part.into(), item)),
            _ => refuse(format!("the bounds are out of range for {} items", items.len())),
        }
    }),
];
