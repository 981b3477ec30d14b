//! The folder of an S3 export.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::BoxError;

const MANIFEST: &str = "manifest-files.json";

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "dataFileS3Key")]
    key: PathBuf,
}

/// The files of items, at any depth. Fails unless they are one whole export, as far as a manifest tells.
pub(super) fn data_files(folder: &Path) -> Result<Vec<PathBuf>, BoxError> {
    let (mut data, mut manifests) = (BTreeSet::new(), Vec::new());
    for entry in walkdir::WalkDir::new(folder).follow_links(true) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        let stem = name.strip_suffix(".gz").unwrap_or(&name);
        if stem.ends_with(".ion") {
            return Err("the export is in Amazon Ion; export the table as DynamoDB JSON".into());
        } else if name == MANIFEST {
            manifests.push(entry.into_path());
        } else if (stem.ends_with(".json") || stem.ends_with(".jsonl"))
            && !name.starts_with("manifest-")
            && !name.starts_with('.')
        {
            data.insert(entry.into_path());
        }
    }
    let problem = |text: &str| Err(format!("{} {text}", folder.display()).into());
    // A file may have been unpacked, and one that is there in both forms counts once.
    let unpacked = |path: &Path| {
        if path.extension().is_some_and(|end| end == "gz") {
            path.with_extension("")
        } else {
            path.to_owned()
        }
    };
    let data: Vec<_> = data
        .iter()
        .filter(|path| unpacked(path) == **path || !data.contains(&unpacked(path)))
        .cloned()
        .collect();
    match &manifests[..] {
        [] if data.is_empty() => return problem("has no .json or .json.gz files"),
        [] => {}
        [manifest] => {
            let names: HashSet<_> = data
                .iter()
                .filter_map(|path| Some(unpacked(path).file_name()?.to_owned()))
                .collect();
            for listed in serde_json::Deserializer::from_reader(super::open(manifest)?).into_iter()
            {
                let Listed { key } =
                    listed.map_err(|error| format!("{}: {error}", manifest.display()))?;
                if unpacked(&key).file_name().is_none_or(|name| !names.contains(name)) {
                    return problem(&format!("lacks {}, which its manifest lists", key.display()));
                }
            }
        }
        _ => return problem("holds several exports; name the folder of one"),
    }
    Ok(data)
}
