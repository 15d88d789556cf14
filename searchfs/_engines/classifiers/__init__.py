"""The engines of classifiers that give each class a score: logistic, naive Bayes and LDA."""
