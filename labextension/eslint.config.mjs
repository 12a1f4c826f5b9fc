import js from '@eslint/js';
import typescript from 'typescript-eslint';

export default typescript.config(js.configs.recommended, typescript.configs.recommended, {
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    '@typescript-eslint/no-floating-promises': 'error',
    '@typescript-eslint/switch-exhaustiveness-check': 'error',
    // Text from models and data is never HTML.
    'no-restricted-syntax': [
      'error',
      'JSXAttribute[name.name="dangerouslySetInnerHTML"]',
      'MemberExpression[property.name="innerHTML"]'
    ]
  }
});
