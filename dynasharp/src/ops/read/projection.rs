//! Which attributes a read asks for, and whether its index has them.

use super::lane::Lane;
use super::lanes::Lanes;
use crate::entity::{EntityMeta, IndexMeta, SetMember, Trust, auxiliary, bits};
use crate::error::{Error, Result};
use crate::expr::Test;
use crate::ops::get::projected_names;

/// The attributes to ask for, or `None` for all that the table or index has. Fails if the index
/// lacks one that the read needs.
pub(super) fn projection<'a>(
    read: &'a Lanes,
    lanes: &[Lane],
    index: Option<&IndexMeta>,
    members: &[SetMember],
    counts: bool,
    filter: &'a Test,
) -> Result<Option<Vec<&'a str>>> {
    let counted = |member: &SetMember| SetMember { fields: Some(&[]), ..*member };
    let keys_only: Vec<_> = if counts { members.iter().map(counted).collect() } else { Vec::new() };
    let members = if counts { &keys_only } else { members };
    let projected = index.and_then(|index| projected_by(read.entity, index, members));
    if projected.is_none() && members[0].fields.is_none() {
        return Ok(None);
    }
    let coarse = lanes.iter().fold(0, |mask, lane| mask | lane.tested_sources());
    let coarse = || bits(coarse).map(|source| read.entity.sources[source].field);
    let mut needed: Vec<&str> =
        coarse().filter(|field| !field.key_only).map(|field| field.name).collect();
    read.residual.each_attribute(&mut |name| needed.push(name));
    let Some(mut projected) = projected else {
        coarse().for_each(|field| needed.extend_from_slice(field.aliases));
        needed.extend_from_slice(&read.position_names);
        let key_fields = members.iter().flat_map(|member| key_fields(member.entity, index));
        // `delete_all` would otherwise read each item to release its claims.
        let entities = members.iter().map(|member| member.entity).filter(|_| counts);
        let unique =
            entities.flat_map(|entity| entity.attributes_of(entity.rules.unique_sources()));
        key_fields.chain(unique).filter(|name| read.has(name)).for_each(|name| needed.push(name));
        let needs_mark =
            !read.is_query && members.iter().any(|member| member.entity.could_pass_for_auxiliary());
        needed.extend(Some(auxiliary::KIND).filter(|name| needs_mark && read.has(name)));
        return Ok(projected_names(members, needed));
    };
    projected.extend(&read.position_names);
    filter.each_attribute(&mut |name| needed.push(name));
    check_projected(&projected, needed, members, read.include_expired, read.trust).map(|()| None)
}

/// The attributes that an entity's keys in an index are made from.
pub(super) fn key_fields(entity: &EntityMeta, index: Option<&IndexMeta>) -> Vec<&'static str> {
    let keys =
        entity.derived_keys.iter().filter(|key| index.is_some_and(|index| key.serves(index.name)));
    entity.attributes_of(keys.fold(0, |sources, key| sources | key.sources()))
}

/// The attributes that can be had from the index, unless that is all.
pub(super) fn at_hand(read: &Lanes, members: &[SetMember]) -> Option<Vec<&'static str>> {
    let index = read.index?;
    let declared = members.iter().find_map(|SetMember { entity, .. }| {
        entity.indexes.iter().find(|own| own.name == index.name).map(|own| (*entity, *own))
    });
    let (entity, index) =
        declared.filter(|_| read.entity.is_untyped()).unwrap_or((read.entity, index));
    let mut names = projected_by(entity, index, members)?;
    names.extend(&read.position_names);
    Some(names)
}

/// What the entities declare that the index projects, unless that is everything.
pub(super) fn projected_by(
    entity: &'static EntityMeta,
    index: &IndexMeta,
    members: &[SetMember],
) -> Option<Vec<&'static str>> {
    let mut names = entity.projection(index)?;
    for member in members {
        for own in member.entity.indexes.iter().filter(|own| own.name == index.name) {
            names.extend(member.entity.projection(own)?);
        }
    }
    Some(names)
}

pub(super) fn check_projected(
    projected: &[&str],
    tested: Vec<&str>,
    members: &[SetMember],
    include_expired: bool,
    trust: Trust,
) -> Result<()> {
    let refuse = |name: &str, advice: &str| {
        Err(Error::request(format!("the index does not project `{name}`{advice}")))
    };
    if let Some(name) = tested.iter().find(|name| !projected.contains(name)) {
        return refuse(name, ", which the read must test");
    }
    for member @ SetMember { entity, fields } in members {
        if fields.is_none() && entity.record.has_extra && !entity.is_untyped() {
            return refuse("extra", " attributes; select a projection");
        }
        for field in member.read_fields() {
            // Only a projection takes a stored field from a key.
            let source =
                entity.source_of(field.name).filter(|_| field.key_only || fields.is_some());
            let in_a_key = source.is_some_and(|source| {
                entity.homes_of(source).any(|(name, ..)| projected.contains(&name))
            });
            if !in_a_key && !projected.contains(&field.name) {
                return refuse(field.name, "; select a projection without it");
            }
        }
        if let Some(ttl) =
            entity.ttl.filter(|ttl| !include_expired && !projected.contains(&ttl.name))
        {
            return refuse(
                ttl.name,
                ", so expired items cannot be told; accept that with `include_expired()`",
            );
        }
        if let Some((name, _)) =
            entity.discriminator.filter(|(name, _)| !trust.key_shape && !projected.contains(name))
        {
            return refuse(
                name,
                ", so entities with like keys cannot be told; accept that with `trust_key_shape()`",
            );
        }
    }
    Ok(())
}
