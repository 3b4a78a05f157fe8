tag: "0100"
banner: true
extra: {dropped: by the upgrade}
cache: {enabled: true, size: 1}
global: {team: blue}
