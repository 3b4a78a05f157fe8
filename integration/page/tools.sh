# shellcheck shell=bash disable=SC2154
# Sourced after integration/tools.sh: what the checks of the page and the panel need.

# Debian's Chromium is unpacked with the libraries that this machine lacks, so it needs no root.
need_chromium() {
  has chromium-headless-shell || has chromium && return
  has apt-get dpkg-deb || return
  local prefix=$tools/packages/chromium packages package libraries
  packages=$(apt-get install --simulate --no-install-recommends chromium-headless-shell | awk '$1 == "Inst" { print $2 }')
  [[ -n $packages ]] || return
  echo "Installing chromium-headless-shell into $tools" >&2
  rm -rf "$prefix"
  mkdir -p "$prefix" "$tools/bin"
  # shellcheck disable=SC2086
  (cd "$prefix" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" $packages) || return
  for package in "$prefix"/*.deb; do
    dpkg-deb -x "$package" "$prefix" && rm "$package" || return
  done
  libraries=$(find "$prefix" -name '*.so*' -exec dirname {} + | sort -u | paste -sd:)
  echo "<fontconfig><dir>/usr/share/fonts</dir><dir>$prefix/usr/share/fonts</dir><cachedir>$prefix/font-cache</cachedir><include ignore_missing=\"yes\">/etc/fonts/conf.d</include></fontconfig>" >"$prefix/fonts.conf"
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' \
    "$libraries" "$prefix/fonts.conf" "$prefix/usr/lib/chromium/chromium-headless-shell" >"$tools/bin/chromium-headless-shell"
  chmod +x "$tools/bin/chromium-headless-shell"
  hash -r
}

need_tmux() {
  has tmux || from_conda tmux tmux
}

# Type-checks, lints and format-checks the page. Both programs are pinned, as new versions add rules.
check_page() {
  local typescript biome
  typescript=$(conda_folder typescript=5.9) && biome=$(conda_folder biome=2.4) || exit
  (
    cd "$repository/src/api/page" &&
      CONDA_PREFIX=${typescript%/bin} PATH=$typescript:$PATH tsc &&
      "$biome/biome" ci --colors=off --error-on-warnings assets
  )
}
