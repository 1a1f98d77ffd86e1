# Added to Kingfisher's own rules: our tokens, and forms that its rules leave out.
rules:
  - id: custom.rice-factor-token
    name: Rice Factor token
    pattern: '\b(rf_[A-Za-z0-9_-]{43})(?:[^A-Za-z0-9_-]|$)'
    min_entropy: 4.2
    confidence: medium
    pattern_requirements: {min_uppercase: 1, min_lowercase: 1}

  - id: custom.webhook-signing-secret
    name: Signing secret of a Standard Webhooks sender, such as Rice Factor
    pattern: '\b(whsec_[A-Za-z0-9+/]{32,88}={0,2})'
    min_entropy: 4.0
    confidence: medium

  - id: custom.anthropic-key
    name: Anthropic key or sign-in token, of any length
    pattern: '\b(sk-ant-[a-z]{3,5}[0-9]{2}-[A-Za-z0-9_-]{32,250})'
    min_entropy: 4.0
    confidence: medium

  - id: custom.openai-key
    name: OpenAI key, of any length
    pattern: '\b(sk-(?:(?:proj|svcacct|admin)-[A-Za-z0-9_-]{32,250}|[A-Za-z0-9]{48}\b))'
    min_entropy: 4.2
    confidence: medium

  # The built-in rules report these two only when they stand close together.
  - id: custom.aws-access-key-id
    name: AWS access key ID
    pattern: '\b((?:AKIA|ASIA)[A-Z0-9]{16})\b'
    min_entropy: 3.0
    confidence: medium
    pattern_requirements: {ignore_if_contains: [EXAMPLE]}

  - id: custom.aws-secret-access-key
    name: AWS secret access key
    pattern: '(?i:aws_?secret\w{0,12}|secret_?access_?key)["'' :=]{1,8}([A-Za-z0-9/+]{40})(?:[^A-Za-z0-9/+]|$)'
    min_entropy: 4.0
    confidence: medium
    pattern_requirements: {ignore_if_contains: [EXAMPLE]}

  # The built-in rule knows a fixed list of schemes, and passes over some host names.
  - id: custom.password-in-url
    name: Password in a URL
    pattern: '[a-z0-9]://[\w.%+-]{0,128}:([\w.%+=~!-]{8,256})@[\w\[]'
    min_entropy: 2.8
    confidence: medium
    pattern_requirements: {min_digits: 1}
