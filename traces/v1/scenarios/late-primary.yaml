extends: levels.yaml
description: A commanded primary station whose commands come late
commands: {delay_s: 1}
