package reports

var chineseSentences = map[string]string{}
