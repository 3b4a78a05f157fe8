tag: "0200"
banner: false
extra: {dropped: null}
cache: {size: 2}
