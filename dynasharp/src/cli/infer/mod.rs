//! `infer`: entities from items. Each guess is checked against every item that was read, and gives way
//! to a plainer form where it would change one.

mod entity;
mod kinds;
mod leaves;
mod module;
mod names;
mod sample;
mod shapes;
mod source;
mod templates;
mod types;

use aws_types::SdkConfig;

use super::arguments::Infer;
use super::target::Target;
use crate::error::BoxError;

pub(super) async fn run(
    options: Infer,
    target: Target<impl Future<Output = SdkConfig>>,
) -> Result<String, BoxError> {
    let limit = if options.all { usize::MAX } else { options.sample };
    let sample = match &options.file {
        Some(file) => sample::of_file(file, &options, target.common.table.as_deref(), limit)?,
        None => sample::of_table(target, limit).await?,
    };
    module::write(sample)
}
