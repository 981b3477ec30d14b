//! Why entities cannot share a table. These are `const fn`s, so that an entity set's build error
//! and `including`'s run-time error come from the same code.

use crate::entity::{EntityMeta, IndexMeta, Projected, SetMember, UniqueMeta, VectorMeta};
use crate::key::KeyAttribute;
use crate::value::{AttributeType, Message, same_text};

const MAX_LOCAL_INDEXES: usize = 5;
const MAX_VECTOR_INDEXES: usize = 5;
const MAX_FILTERS: usize = 18;
const MAX_PROJECTED: usize = 100;

/// `for`, which a `const fn` lacks.
macro_rules! each {
    ($item:pat $(, $at:ident)? in $slice:expr => $body:block) => {{
        let (slice, mut next) = ($slice, 0);
        while next < slice.len() {
            let $item = &slice[next];
            $(let $at = next;)?
            next += 1;
            $body
        }
    }};
}

macro_rules! first_of {
    ($($check:expr),*) => {$(
        if let Some(message) = $check {
            return Some(message);
        }
    )*};
}

/// Fails the build if the member at `position` conflicts with those before it.
#[track_caller]
pub const fn check_set_member(members: &[SetMember], position: usize) {
    let (members, _) = members.split_at(position + 1);
    each!(member in members => {
        if member.entity.is_broken {
            return;
        }
    });
    each!(earlier in members.split_at(position).0 => {
        if earlier.entity.is(members[position].entity) {
            Message::of(&["the set reads `", earlier.entity.name, "` twice, and an item can be only one variant"]).fail();
        }
    });
    if let Some(message) = conflict_of_last(members, true) {
        message.fail();
    }
}

/// Fails the build if an entity's constraint at `position` conflicts with one before it.
#[track_caller]
pub const fn check_unique(entity: &EntityMeta, position: usize) {
    let (earlier, rest) = entity.rules.uniques.split_at(position);
    if let (Some(other), false) = (rival(earlier, rest[0]), entity.is_broken) {
        rivalry(other, rest[0]).fail();
    }
}

/// A constraint that can give the same text as `unique`, though it is not the same constraint.
const fn rival(others: &[&'static UniqueMeta], unique: &UniqueMeta) -> Option<&'static UniqueMeta> {
    each!(other in others => {
        if let (Some(a), Some(b)) = (other.key.template(), unique.key.template())
            && a.can_equal(b)
            && !a.renders_like(b)
        {
            return Some(other);
        }
    });
    None
}

const fn rivalry(a: &UniqueMeta, b: &UniqueMeta) -> Message {
    Message::of(&[
        "the `unique` keys of `",
        a.name,
        "` and `",
        b.name,
        "` differ, but can coincide; start them with different literals, or to share one constraint give them the same literals and formats",
    ])
}

/// Why the last member cannot join the others.
pub(super) const fn conflict_of_last(members: &[SetMember], is_set: bool) -> Option<Message> {
    let Some((SetMember { entity: b, .. }, earlier)) = members.split_last() else { return None };
    each!(SetMember { entity: a, .. } in earlier => {
        first_of!(key_names(a, b), key_types(a, b), key_types(b, a), indexes(a, b), vectors(a, b), vectors(b, a), ttl(a, b), ttl(b, a), coinciding_keys(a, b, is_set));
        each!(unique in b.rules.uniques => {
            if let Some(other) = rival(a.rules.uniques, unique) {
                return Some(between(a, b, [rivalry(other, unique).as_str(), "", ""]));
            }
        });
    });
    // A limit that was passed before has been reported before.
    let ((locals, projected, _), (locals_before, projected_before, other)) =
        (totals(members), totals(earlier));
    let ((vectors, filters, most), (vectors_before, filters_before, most_before)) =
        (vector_totals(members), vector_totals(earlier));
    // Each vector and each filter counts as a projected attribute.
    let (projected, projected_before) =
        (projected + vectors + filters, projected_before + vectors_before + filters_before);
    let problem = if locals > MAX_LOCAL_INDEXES && locals_before <= MAX_LOCAL_INDEXES {
        "a table has at most 5 local indexes"
    } else if vectors > MAX_VECTOR_INDEXES && vectors_before <= MAX_VECTOR_INDEXES {
        "a table has at most 5 vector indexes"
    } else if most > MAX_FILTERS && most_before <= MAX_FILTERS {
        "a vector index has at most 18 filters, those of all its entities together"
    } else if projected > MAX_PROJECTED && projected_before <= MAX_PROJECTED {
        "a table's indexes can `include` at most 100 attributes in all"
    } else {
        return None;
    };
    Some(match other {
        Some(a) => between(a, b, [problem, "", ""]),
        None => {
            Message::of(&["`", b.name, "` has too many indexes or projected fields: ", problem])
        }
    })
}

const fn between(a: &EntityMeta, b: &EntityMeta, [before, name, after]: [&str; 3]) -> Message {
    Message::of(&["`", a.name, "` and `", b.name, "` cannot share a table: ", before, name, after])
}

const fn same_names(a: &[&KeyAttribute], b: &[&KeyAttribute]) -> bool {
    each!(key, at in a => {
        if at >= b.len() || !same_text(key.name, b[at].name) {
            return false;
        }
    });
    a.len() == b.len()
}

const fn key_names(a: &EntityMeta, b: &EntityMeta) -> Option<Message> {
    if same_text(a.partition.name, b.partition.name)
        && same_names(a.sort.as_slice(), b.sort.as_slice())
    {
        return None;
    }
    const fn sort(entity: &EntityMeta) -> &str {
        if let Some(sort) = entity.sort { sort.name } else { "no sort key" }
    }
    let names = Message::of(&[
        "(",
        a.partition.name,
        ", ",
        sort(a),
        ") and (",
        b.partition.name,
        ", ",
        sort(b),
        ")",
    ]);
    Some(between(a, b, ["their keys are stored as ", names.as_str(), ""]))
}

const fn key_types(a: &EntityMeta, b: &EntityMeta) -> Option<Message> {
    each!(keys in [&[a.partition], a.sort.as_slice(), a.index_keys] => { first_of!(types_of(keys, a, b)); });
    each!(index in a.indexes => { first_of!(types_of(index.filters(), a, b)); });
    None
}

const fn types_of(keys: &[&KeyAttribute], a: &EntityMeta, b: &EntityMeta) -> Option<Message> {
    each!(key in keys => {
        if let (Some(own), Some(other)) = (key.attribute_type(), b.attribute_type(key.name))
            && own as u8 != other as u8
        {
            let types = Message::of(&["` as ", own.as_str(), " and as ", other.as_str()]);
            return Some(between(a, b, ["they store the key attribute `", key.name, types.as_str()]));
        }
    });
    None
}

const fn same_vector(a: Option<&VectorMeta>, b: Option<&VectorMeta>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => {
            same_text(a.field.name, b.field.name) && a.distance as u8 == b.distance as u8
        }
        _ => a.is_none() && b.is_none(),
    }
}

/// DynamoDB refuses any item that has something else under the name of an index's vector.
const fn vectors(a: &EntityMeta, b: &EntityMeta) -> Option<Message> {
    each!(index in a.indexes => {
        let Some(VectorMeta { field, dimensions, .. }) = index.vector else { continue };
        let fits = match b.record.field(field.name) {
            Some(other) => matches!(other.form.dimensions, Some(theirs) if theirs == *dimensions),
            None => b.attribute_type(field.name).is_none(),
        };
        if !fits {
            return Some(between(a, b, ["`", field.name, "` is an index's vector in the first, and has another type or size in the second; `rename` one"]));
        }
    });
    None
}

/// The table's vector indexes, all their filters, and the most filters that one of them has.
const fn vector_totals(members: &[SetMember]) -> (usize, usize, usize) {
    let (mut indexes, mut all_filters, mut most) = (0, 0, 0);
    each!(SetMember { entity, .. }, member in members => {
        each!(index, declaration in entity.indexes => {
            if index.vector.is_some() && !declared_before(members, (member, declaration, 0), index.name, None) {
                let filters = count_filters(members, index.name);
                (indexes, all_filters) = (indexes + 1, all_filters + filters);
                most = if filters > most { filters } else { most };
            }
        });
    });
    (indexes, all_filters, most)
}

/// It counts to one past the limit.
const fn count_filters(members: &[SetMember], name: &str) -> usize {
    let (mut seen, mut count) = ([""; MAX_FILTERS + 1], 0);
    each!(member in members => {
        each!(index in member.entity.indexes => {
            each!(filter in index.filters() => {
                let mut is_new = same_text(index.name, name) && count <= MAX_FILTERS;
                each!(earlier in seen => { is_new &= !same_text(earlier, filter.name); });
                if is_new {
                    (seen[count], count) = (filter.name, count + 1);
                }
            });
        });
    });
    count
}

const fn indexes(a: &EntityMeta, b: &EntityMeta) -> Option<Message> {
    each!(own in a.indexes => {
        each!(other in b.indexes => {
            let problem = if !same_text(own.name, other.name) {
                continue;
            } else if !same_vector(own.vector, other.vector) {
                "` does not have the same vector and distance in each; give one another `name`"
            } else if own.is_global != other.is_global {
                "` is local in one and global in the other"
            } else if !same_names(own.partition, other.partition) || !same_names(own.sort, other.sort) {
                "` has different key attributes in each"
            } else {
                continue;
            };
            return Some(between(a, b, ["the index `", own.name, problem]));
        });
    });
    None
}

const fn ttl(a: &EntityMeta, b: &EntityMeta) -> Option<Message> {
    let Some(own) = a.ttl else { return None };
    let problem = match (b.ttl, b.attribute_type(own.name)) {
        (Some(other), _) if !same_text(own.name, other.name) => {
            "` is the TTL attribute of only one, and a table has one TTL"
        }
        (None, Some(AttributeType::N)) => {
            "` is the first's TTL and a plain number of the second, whose items DynamoDB would delete"
        }
        _ => return None,
    };
    Some(between(a, b, ["`", own.name, problem]))
}

const fn can_equal(a: Option<&KeyAttribute>, b: Option<&KeyAttribute>) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return true };
    if let (Some(a), Some(b)) = (a.template(), b.template()) { a.can_equal(b) } else { true }
}

const fn keys_can_equal(a: &EntityMeta, b: &EntityMeta) -> bool {
    key_names(a, b).is_none()
        && can_equal(Some(a.partition), Some(b.partition))
        && can_equal(a.sort, b.sort)
}

/// Whether a write of one entity could replace an item of the other, unnoticed.
pub(crate) fn overwrites(a: &EntityMeta, b: &EntityMeta) -> bool {
    (a.discriminator.is_none() || b.discriminator.is_none()) && keys_can_equal(a, b)
}

const fn coinciding_keys(a: &EntityMeta, b: &EntityMeta, is_set: bool) -> Option<Message> {
    let are_told_apart = match (a.discriminator, b.discriminator) {
        (Some((name, value)), Some((other_name, other_value))) => {
            same_text(name, other_name) && !same_text(value, other_value)
        }
        _ => false,
    };
    let is_meant = a.may_share_keys || b.may_share_keys;
    if are_told_apart || is_meant && !is_set || !keys_can_equal(a, b) {
        return None;
    }
    Some(between(
        a,
        b,
        [
            "their keys can coincide; start them with different literals, or give each its own `discriminator` in one attribute",
            match (is_set, is_meant) {
                (true, true) => ", since a set must tell them apart even with `may_share_keys`",
                (true, false) => "",
                (false, _) => ", or say `may_share_keys` if that is meant",
            },
            "",
        ],
    ))
}

/// A place among all declarations of indexes, and among a declaration's projected attributes.
type Place = (usize, usize, usize);

/// Whether a declaration of the index that comes before `place` satisfies the question: projecting
/// the attribute if one is given, or else merely existing.
const fn declared_before(
    members: &[SetMember],
    place: Place,
    index: &str,
    attribute: Option<&str>,
) -> bool {
    each!(SetMember { entity, .. }, member in members => {
        each!(other, declaration in entity.indexes => {
            let is_same = member == place.0 && declaration == place.1;
            if member > place.0 || (member == place.0 && declaration > place.1) || !same_text(other.name, index) {
                continue;
            }
            let Some(attribute) = attribute else { return !is_same };
            let mut position = 0;
            while let Some(name) = entity.projected_name(other, position) && !(is_same && position >= place.2) {
                if same_text(name, attribute) {
                    return true;
                }
                position += 1;
            }
        });
    });
    false
}

const fn projects_all(members: &[SetMember], index: &IndexMeta) -> bool {
    each!(member in members => {
        each!(other in member.entity.indexes => {
            if matches!(other.projected, Projected::All) && same_text(other.name, index.name) {
                return true;
            }
        });
    });
    false
}

/// The union's local indexes and projected attributes, and an entity that adds to either.
const fn totals(members: &[SetMember]) -> (usize, usize, Option<&'static EntityMeta>) {
    let (mut locals, mut projected, mut contributor) = (0, 0, None);
    each!(SetMember { entity, .. }, member in members => {
        let before = locals + projected;
        each!(index, declaration in entity.indexes => {
            locals += (!index.is_global && !declared_before(members, (member, declaration, 0), index.name, None)) as usize;
            let mut position = 0;
            while let Some(name) = entity.projected_name(index, position) && !projects_all(members, index) {
                projected += (!name.is_empty() && !declared_before(members, (member, declaration, position), index.name, Some(name))) as usize;
                position += 1;
            }
        });
        if locals + projected > before {
            contributor = Some(*entity);
        }
    });
    (locals, projected, contributor)
}
