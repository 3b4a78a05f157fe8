# shellcheck shell=bash
# Sourced by the scripts: installs missing programs into the ignored .tools folder, and puts
# .tools/bin first on PATH. Nothing outside that folder and the installers' caches is changed.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${DEVLOOP_TOOLS:-$repository/.tools}
export PATH=$tools/bin:$PATH KUBECONFIG=/dev/null
installer=$(command -v micromamba || command -v mamba || command -v conda || true)

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

has() {
  local program
  for program; do command -v "$program" >/dev/null || return; done
}

# reports TEXT COMMAND...: the command runs, and prints TEXT.
reports() {
  [[ $("${@:2}" 2>&1) == *"$1"* ]]
}

# conda_folder PACKAGE: installs it by itself, once, and prints the folder of its programs.
conda_folder() {
  local prefix=$tools/packages/${1//=/-}
  if [[ ! -e $prefix/.complete ]]; then
    [[ -n $installer ]] || die \
      "Missing: the conda-forge package $1." \
      "Install micromamba, mamba or conda and run this again," \
      "or put that package's programs on PATH yourself."
    echo "Installing $1 into $tools" >&2
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2 ||
      die "Could not install $1 from conda-forge."
    touch "$prefix/.complete"
  fi
  echo "$prefix/bin"
}

# from_conda PACKAGE PROGRAM...: links only the named programs, as a package may hold many more.
from_conda() {
  local folder program
  folder=$(conda_folder "$1") || exit
  mkdir -p "$tools/bin"
  for program in "${@:2}"; do ln -sf "$folder/$program" "$tools/bin/$program"; done
  hash -r
}

# from_debian PACKAGE PROGRAM: unpacks it, so it needs no root and starts no service.
from_debian() {
  local prefix=$tools/packages/$1 found
  has apt-get dpkg-deb || die "Missing: $2, as in Debian's package $1. Put it on PATH and run this again."
  echo "Installing $1 into $tools" >&2
  rm -rf "$prefix"
  mkdir -p "$prefix" "$tools/bin"
  (cd "$prefix" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1" && dpkg-deb -x ./*.deb .) ||
    die "Could not download $1. Run 'apt-get update' as root, then this again."
  found=$(find "$prefix" -type f -path "*/bin/$2")
  ln -sf "$found" "$tools/bin/$2"
  hash -r
}

# KUBERNETES_VERSION, such as 1.29, picks the sandbox's version whatever is on PATH.
need_control_plane() {
  has cargo || die "Missing: cargo. Install Rust 1.95 or newer, for example with rustup."
  has etcd || from_conda etcd etcd
  if [[ -n ${KUBERNETES_VERSION:-} ]]; then
    KUBEBUILDER_ASSETS=$(conda_folder "kubernetes-server=$KUBERNETES_VERSION") || exit
    export KUBEBUILDER_ASSETS
  elif ! has kube-apiserver kube-controller-manager; then
    from_conda kubernetes-server kube-apiserver kube-controller-manager
  fi
}

need_clients() {
  has git || die "Missing: git."
  # The kubectl on PATH may be a cloud vendor's wrapper, which makes requests of its own.
  if ! has kubectl || [[ -n $installer && ! -x $tools/bin/kubectl ]]; then
    from_conda kubernetes-client kubectl
  fi
  # The tests of certificates make theirs with it.
  reports 'OpenSSL 3' openssl version || from_conda openssl=3 openssl
  # devloop's renderer is compared with this version, byte for byte.
  reports 5.8.1 kustomize version || from_conda kustomize=5.8.1 kustomize
}

has_docker() {
  docker info >/dev/null 2>&1
}

# A builder, a registry, and the one program that the tests' base image is made of.
need_image_tools() {
  has docker-buildx || from_conda docker-buildx docker-buildx
  has docker-registry || from_debian docker-registry docker-registry
  { has busybox && ! ldd "$(command -v busybox)" >/dev/null 2>&1; } || from_debian busybox-static busybox
}

# The debuggers that tests attach, and the runtimes that their images are made of.
need_debuggers() {
  has dlv || from_conda delve dlv
  has node || from_conda nodejs node
  has javac jlink jdb || from_conda openjdk javac jlink jdb
  DEVLOOP_TEST_DEBUGPY=${DEVLOOP_TEST_DEBUGPY:-$(conda_folder debugpy)} || exit
  export DEVLOOP_TEST_DEBUGPY
}

# busybox_image NAME INSTRUCTION: an image of BusyBox alone, which needs no pull.
busybox_image() {
  local root name
  root=$(mktemp -d)
  install -d -m 755 "$root" "$root/bin"
  install -d -m 1777 "$root/tmp"
  install "$(command -v busybox)" "$root/bin/busybox"
  for name in $(busybox --list | grep -vx busybox); do ln -s busybox "$root/bin/$name"; done
  tar -c --owner=0 --group=0 -C "$root" . | docker import --change 'ENV PATH=/bin' --change "$2" - "$1" >/dev/null
  rm -r "$root"
}
