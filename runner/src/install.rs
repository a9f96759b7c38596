//! Copies this program into a volume, from where it runs in the user's image.

use std::{
    env,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use crate::Error;

/// Writes `folder/sluice`, which any user may run.
pub fn install(folder: &Path) -> Result<(), Error> {
    let copy = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        // An init container can run again while an earlier copy is in use.
        let partial = folder.join(".sluice.partial");
        fs::copy(env::current_exe()?, &partial)?;
        fs::set_permissions(&partial, Permissions::from_mode(0o755))?;
        fs::rename(partial, folder.join("sluice"))
    };
    copy().map_err(Error::during(format!("cannot copy the runner to {}", folder.display())))
}
